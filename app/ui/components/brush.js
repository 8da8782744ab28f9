// The mask lives on a canvas of its own, white where the picture is kept. After each stroke it goes to Python as a PNG.
const loaded = (src) => new Promise((done) => Object.assign(new Image(), { onload: (event) => done(event.target), src }));

export default function ({ parentElement, data, setTriggerValue }) {
  const canvas = parentElement.querySelector("canvas");
  if (canvas.dataset.name === data.name) return;
  canvas.dataset.name = data.name;
  Promise.all([data.picture, data.proposed, data.painted || data.proposed].map(loaded)).then(([picture, proposed, start]) => {
    const scale = 400 / Math.max(picture.width, picture.height);
    const [width, height] = [picture.width, picture.height].map((side) => Math.max(Math.round(side * scale), 1));
    const mask = Object.assign(document.createElement("canvas"), { width, height });
    const [pen, screen] = [mask, Object.assign(canvas, { width, height })].map((each) => each.getContext("2d"));
    const show = () => {
      screen.drawImage(picture, 0, 0, width, height);
      const [shown, kept] = [screen, pen].map((each) => each.getImageData(0, 0, width, height));
      for (let at = 0; at < kept.data.length; at += 4) {
        const veil = 0.72 * (1 - kept.data[at] / 255);
        [36, 60, 140].forEach((tint, c) => (shown.data[at + c] += veil * (tint - shown.data[at + c])));
      }
      screen.putImageData(shown, 0, 0);
    };
    const begin = (image) => (pen.drawImage(image, 0, 0, width, height), show());
    const extend = (event) => {
      const box = canvas.getBoundingClientRect();
      const [x, y] = [((event.clientX - box.left) * width) / box.width, ((event.clientY - box.top) * height) / box.height];
      pen.lineTo(x + 0.01, y); // A line of no length is not drawn, and a click must leave a dot.
      pen.lineTo(x, y);
      pen.stroke();
      show();
    };
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      const [tool, size] = [":checked", "[type=range]"].map((query) => parentElement.querySelector(query).value);
      Object.assign(pen, { strokeStyle: tool, lineWidth: 4 * size, lineCap: "round", lineJoin: "round" });
      pen.beginPath();
      extend(event);
    };
    canvas.onpointermove = (event) => canvas.hasPointerCapture(event.pointerId) && extend(event);
    canvas.onpointerup = () => setTriggerValue("mask", mask.toDataURL("image/png"));
    parentElement.querySelector("button").onclick = () => (begin(proposed), setTriggerValue("mask", "reset"));
    begin(start);
  });
}
