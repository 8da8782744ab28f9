"""The words in which a rule's sides are named: places, light, styles, faults of a camera, marks and looks."""

WORDS = (
    *("forest", "bamboo", "branches", "leaves", "grass", "a meadow", "flowers", "a garden", "farmland", "soil"),
    *("the sea", "a lake", "a river", "a beach", "underwater", "a boat", "sky", "clouds", "snow", "ice", "mountains"),
    *("rocks", "desert", "sand", "a street", "a city", "buildings", "cars", "a fence", "a cage", "a brick wall"),
    *("a room", "outdoors", "a kitchen", "a sofa", "a bed", "a blanket", "a carpet", "a wooden floor", "tiles"),
    *("a table", "a window", "a shop", "an office", "a factory", "a laboratory", "a hospital", "a stage", "a stadium"),
    *("a white background", "a black background", "a plain background", "a cluttered background", "a pattern"),
    *("night", "daylight", "sunset", "fog", "rain", "shadows", "flash", "glare", "darkness", "bright light"),
    *("a photograph", "a painting", "a sketch", "a cartoon", "clip art", "a 3D render", "a toy", "a statue"),
    *("an old photograph", "a screenshot", "a scanned page", "an X-ray", "a microscope slide", "an aerial view"),
    *("black and white", "vivid colours", "pale colours", "sepia", "red", "pink", "orange", "yellow", "green"),
    *("blue", "purple", "brown", "grey", "white", "black", "blur", "sharp detail", "grain", "pixels", "stripes"),
    *("a close-up", "something far away", "something upside down", "a side view", "a front view", "dots", "a grid"),
    *("text", "a watermark", "a logo", "numbers", "a frame", "a dark border", "a circle", "a square", "a cross"),
    *("an arrow", "ink marks", "a ruler", "a sticker", "tubes and wires", "bubbles", "hair", "skin", "a hand"),
    *("a person", "a crowd", "a man", "a woman", "a child", "an old person", "a beard", "glasses", "a hat", "a smile"),
    *("a collar and lead", "something flying", "something swimming", "something lying down", "something standing"),
)
