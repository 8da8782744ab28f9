// The viewer's controls and linked canvases. It follows slices.js, and asks the server for nothing once it has its volumes.
const LIGHTBOX = 12;
const add = (parent, tag, more = {}) => parent.appendChild(Object.assign(document.createElement(tag), more));

function viewer(root) {
  const find = (name) => root.querySelector(`[name=${name}]`);
  const view = { zoom: 1, centre: null, at: null, pointer: null };
  let [data, loaded, panes, tell, told, typing, waiting] = [null, null, [], null, null, null, false];
  let unanswered = []; // places that were sent to the server, and have yet to come back
  const active = () => PLANES[find("plane").value];
  const scaleOf = (layer) => (find("shared").checked ? Math.max(...data.layers.map((each) => each.scale)) : layer.scale);
  const regionAt = (point) => valueAt(loaded.atlas, point, false);

  function draw() {
    waiting = false;
    if (!loaded) return;
    Object.assign(view, { box: data.box, radiological: find("radiological").checked });
    const look = { threshold: data.threshold, opacity: data.opacity, level: +find("level").value, width: +find("width").value };
    look.region = find("outline").checked ? regionAt(view.at) : 0;
    const shared = new Map();
    for (const pane of panes) {
      const depth = view.at[pane.plane.fixed] + (pane.offset ?? 0);
      const frame = (pane.frame = frameOf(pane.plane, depth, view, pane.canvas.width));
      const [place, layer, pen] = [JSON.stringify(frame), data.layers[pane.layer], pane.canvas.getContext("2d")];
      if (pane.place !== place) {
        if (!shared.has(place)) shared.set(place, { grey: cut(loaded.anatomy, frame, true), regions: cut(loaded.atlas, frame, false) });
        Object.assign(pane, { place, look: "", cuts: { ...shared.get(place), map: cut(loaded.maps[pane.layer], frame, true) } });
      }
      const own = { ...look, gain: layer.unit / scaleOf(layer) };
      if (pane.look !== JSON.stringify(own)) {
        paint(pane.clean.getContext("2d"), frame.size, pane.cuts, { ...own, colours: loaded.colours });
        Object.assign(pane, { look: JSON.stringify(own), own });
      }
      pen.drawImage(pane.clean, 0, 0);
      annotate(pen, pane.plane, frame, view.at, pane.offset === undefined);
    }
    root.querySelectorAll(".bar").forEach((bar, index) => {
      const [layer, end] = [data.layers[index], scaleOf(data.layers[index]).toPrecision(2)];
      bar.lastChild.replaceChildren();
      for (const textContent of layer.signed ? [`–${end} ${data.key[0]}`, "0", `${end} ${data.key[1]}`] : ["0", end])
        add(bar.lastChild, "span", { textContent });
    });
    const { fixed } = active();
    Object.assign(find("slice"), { min: data.centre[fixed] - data.box / 2, max: data.centre[fixed] + data.box / 2, value: view.at[fixed] });
    showPlace();
    describe();
  }

  // Writing to a field drops its selection, so one that is already right is left alone.
  function showPlace() {
    [..."xyz"].forEach((axis, index) => {
      const mm = String(Math.round(view.at[index]));
      if (typing !== axis && find(axis).value !== mm) find(axis).value = mm;
    });
  }

  // What Save as HTML takes in place of a canvas: the same picture, with all beyond the brain blacked out.
  function withoutFace({ canvas, cuts, frame, plane, offset, own }) {
    const copy = Object.assign(document.createElement("canvas"), { width: canvas.width, height: canvas.height });
    if (!loaded || !cuts) return copy;
    const [pen, kept] = [copy.getContext("2d"), cut(loaded.faceless, frame, false)];
    paint(pen, frame.size, { ...cuts, grey: cuts.grey.map((shade, at) => shade * kept[at]) }, { ...own, colours: loaded.colours });
    annotate(pen, plane, frame, view.at, offset === undefined);
    return copy;
  }

  function nameAt(point) {
    if (regionAt(point)) return data.regions[regionAt(point) - 1];
    const { label, mm } = nearest(loaded.atlas, point);
    return label ? `${Math.max(Math.round(mm), 1)} mm from ${data.regions[label - 1]}` : "no named region";
  }

  function describe() {
    if (!loaded) return;
    const about = (point) => {
      const [x, y, z] = point.map(Math.round);
      const values = data.layers.map((layer, index) => `${layer.letter} ${(valueAt(loaded.maps[index], point, true) * layer.unit).toPrecision(2)}`);
      const side = x < 0 ? " (left)" : x > 0 ? " (right)" : "";
      return `MNI x ${x}${side}, y ${y}, z ${z} mm · ${nameAt(point)} · ${values.join(", ")}`;
    };
    root.querySelector(".place").textContent = about(view.at);
    root.querySelector(".pointer").textContent = view.pointer ? `Under the pointer: ${about(view.pointer)}` : data.hint;
  }

  const redraw = () => loaded && !waiting && ((waiting = true), requestAnimationFrame(draw));
  const report = () => {
    if (told === view.at.map(Math.round).join()) return;
    unanswered.push((told = view.at.map(Math.round).join()));
    tell("at", told);
  };
  const focus = (index) => panes[Math.max(index, 0)]?.canvas.focus({ preventScroll: true });
  const go = (point) => {
    view.at = point.map((mm, axis) => Math.min(Math.max(mm, data.centre[axis] - data.box / 2), data.centre[axis] + data.box / 2));
    redraw();
  };
  const nudge = (axis, mm) => go(view.at.map((value, index) => value + (index === axis ? mm : 0)));
  const zoom = (factor) => {
    view.zoom = Math.min(Math.max(view.zoom * factor, 1), 8);
    view.centre = view.zoom === 1 ? [...data.centre] : view.centre.map((mm, axis) => view.at[axis] + (mm - view.at[axis]) / factor);
    redraw();
  };

  function listen(pane) {
    const { canvas, plane } = pane;
    canvas.forSaving = () => withoutFace(pane);
    const under = ({ clientX, clientY }) => {
      const [box, { origin, right, down, size }] = [canvas.getBoundingClientRect(), pane.frame];
      const [column, row] = [(clientX - box.left) / box.width, (clientY - box.top) / box.height].map((share) => share * size - 0.5);
      return origin.map((mm, axis) => mm + column * right[axis] + row * down[axis]);
    };
    let grabbed = null;
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      focus(panes.indexOf(pane));
      find("plane").value = PLANES.indexOf(plane);
      grabbed = event.shiftKey || event.button ? under(event) : null;
      if (!grabbed) go(under(event));
    };
    canvas.onpointermove = (event) => {
      view.pointer = under(event);
      if (!canvas.hasPointerCapture(event.pointerId) || pane.offset !== undefined) return describe();
      if (!grabbed) return go(view.pointer);
      view.centre = view.centre.map((mm, axis) => mm + (axis === plane.fixed ? 0 : grabbed[axis] - view.pointer[axis]));
      draw();
    };
    canvas.onpointerleave = () => ((view.pointer = null), describe());
    canvas.onpointerup = canvas.onblur = report;
    canvas.oncontextmenu = (event) => event.preventDefault();
    canvas.onwheel = (event) => {
      event.preventDefault();
      event.ctrlKey || event.metaKey ? zoom(event.deltaY < 0 ? 1.2 : 1 / 1.2) : nudge(plane.fixed, event.deltaY < 0 ? 1 : -1);
    };
    canvas.onkeydown = (event) => {
      const [across, up, fixed] = [[plane.across, 2 * pane.frame.sign], [plane.up, 2], [plane.fixed, 1]];
      const move = { ArrowRight: [across, 1], ArrowLeft: [across, -1], ArrowUp: [up, 1], ArrowDown: [up, -1], PageUp: [fixed, 1], PageDown: [fixed, -1] }[event.key];
      const factor = { "+": 1.2, "=": 1.2, "-": 1 / 1.2 }[event.key];
      if (move || factor) event.preventDefault(), move ? nudge(move[0][0], move[0][1] * move[1]) : zoom(factor);
    };
  }

  function build() {
    const [layers, layout] = [root.querySelector(".layers"), find("layout").value];
    layers.replaceChildren();
    find("shared").parentElement.style.display = data.layers.length > 1 ? "" : "none";
    layers.className = `layers ${layout}`;
    panes = data.layers.flatMap((layer, index) => {
      const row = add(layers, "div");
      add(row, "b", { textContent: layer.title });
      const strip = add(row, "div", { className: "planes" });
      const bar = add(row, "div", { className: "bar" });
      const ramp = [...(layer.signed ? [...data.ramps[1]].reverse() : []), ...data.ramps[0]];
      add(bar, "div").style.background = `linear-gradient(90deg, ${ramp.map((colour) => `rgb(${colour})`)})`;
      add(bar, "p");
      const sheet = Array.from({ length: LIGHTBOX }, (_, step) => ({ plane: active(), offset: 6 * (step - LIGHTBOX / 2) }));
      const shown = { three: PLANES.map((plane) => ({ plane })), one: [{ plane: active() }], lightbox: sheet }[layout];
      return shown.map((own) => {
        const side = { three: 320, one: 448, lightbox: 160 }[layout];
        const [canvas, clean] = [add(strip, "canvas", { tabIndex: 0 }), document.createElement("canvas")];
        for (const each of [canvas, clean]) Object.assign(each, { width: side, height: side });
        canvas.ariaLabel = `${own.plane.name} plane. Arrow keys move, and Page Up and Page Down change the slice.`;
        const pane = { ...own, canvas, clean, layer: index };
        return listen(pane), pane;
      });
    });
    draw();
  }

  find("layout").onchange = find("plane").onchange = build;
  for (const name of ["level", "width", "radiological", "shared", "outline"]) find(name).oninput = redraw;
  find("slice").oninput = () => nudge(active().fixed, find("slice").value - view.at[active().fixed]);
  [..."xyz"].forEach((axis, index) => {
    const field = find(axis);
    field.oninput = () => (typing = axis);
    field.onblur = () => ((typing = null), redraw());
    field.onchange = () => {
      typing = null;
      if (field.value) go(view.at.with(index, +field.value)), report();
    };
  });
  find("closer").onclick = () => zoom(1.4);
  find("further").onclick = () => zoom(1 / 1.4);

  return async (given, setTriggerValue) => {
    const pictures = (of) => of && JSON.stringify([of.anatomy, of.atlas, of.layers]);
    const [fresh, at] = [pictures(given) !== pictures(data), given.at.join()];
    // A slow server repeats places that the user has since left, or offers its peak before it has heard of their move.
    const late = unanswered.includes(at) || (unanswered.length > 0 && !given.chosen);
    const another = given.anatomy.url !== data?.anatomy.url; // head, which opens at its own place
    const moved = another || (at !== data.at.join() && !late);
    unanswered = moved ? [] : unanswered.slice(unanswered.indexOf(at) + 1);
    [data, tell] = [given, setTriggerValue];
    if (another) Object.assign(view, { zoom: 1, centre: [...data.centre] });
    if (moved) [view.at, told] = [[...data.at], at];
    showPlace();
    for (const axis of "xyz") find(axis).disabled = false;
    if (!fresh) return redraw();
    loaded = null;
    const volumes = [given.anatomy, given.atlas, given.faceless, ...given.layers.map(({ map }) => map)];
    root.querySelector(".layers").classList.add("loading");
    const [anatomy, atlas, faceless, ...maps] = await Promise.all(volumes.map(fetched));
    if (pictures(given) !== pictures(data)) return;
    loaded = { anatomy, atlas, faceless, maps, colours: palette(data.ramps) };
    root.querySelector(".peaks").replaceChildren();
    for (const { letter, peak } of data.layers) {
      const onclick = () => (go(peak), report(), focus(panes.findIndex(({ plane }) => plane === active())));
      const textContent = peak ? `Peak of ${letter}` : `Nothing found in ${letter}`;
      add(root.querySelector(".peaks"), "button", { type: "button", textContent, onclick, disabled: !peak, title: peak ? nameAt(peak) : "" });
    }
    const focused = panes.findIndex(({ canvas }) => canvas === root.getRootNode().activeElement);
    build();
    if (focused >= 0) focus(focused);
  };
}

export default function ({ parentElement, data, setTriggerValue }) {
  const root = parentElement.querySelector(".viewer");
  (root.update ??= viewer(root))(data, setTriggerValue);
}
