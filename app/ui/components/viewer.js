// The viewer's controls and linked canvases. It follows slices.js, and asks the server for nothing once it has its volumes.
const LIGHTBOX = 12;
const add = (parent, tag, more = {}) => parent.appendChild(Object.assign(document.createElement(tag), more));

function viewer(root) {
  const find = (name) => root.querySelector(`[name=${name}]`);
  const view = { zoom: 1, centre: null, at: null, pointer: null };
  let [data, loaded, panes, tell, told, waiting] = [null, null, [], null, null, false];
  const active = () => PLANES[find("plane").value];
  const scaleOf = (layer) => (find("shared").checked ? Math.max(...data.layers.map((each) => each.scale)) : layer.scale);
  const regionAt = (point) => valueAt(loaded.atlas, point, false);

  function draw() {
    waiting = false;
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
        pane.look = JSON.stringify(own);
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
    [..."xyz"].forEach((axis, index) => root.getRootNode().activeElement !== find(axis) && (find(axis).value = Math.round(view.at[index])));
    describe();
  }

  function describe() {
    const about = (point) => {
      const [x, y, z] = point.map(Math.round);
      const values = data.layers.map((layer, index) => `${layer.letter} ${(valueAt(loaded.maps[index], point, true) * layer.unit).toPrecision(2)}`);
      const side = x < 0 ? " (left)" : x > 0 ? " (right)" : "";
      return `MNI x ${x}${side}, y ${y}, z ${z} mm · ${data.regions[regionAt(point) - 1] ?? "no named region"} · ${values.join(", ")}`;
    };
    root.querySelector(".place").textContent = about(view.at);
    root.querySelector(".pointer").textContent = view.pointer ? `Under the pointer: ${about(view.pointer)}` : data.hint;
  }

  const redraw = () => loaded && !waiting && ((waiting = true), requestAnimationFrame(draw));
  const report = () => told !== view.at.map(Math.round).join() && tell("at", (told = view.at.map(Math.round).join()));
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
    const under = ({ clientX, clientY }) => {
      const [box, { origin, right, down, size }] = [canvas.getBoundingClientRect(), pane.frame];
      const [column, row] = [(clientX - box.left) / box.width, (clientY - box.top) / box.height].map((share) => share * size - 0.5);
      return origin.map((mm, axis) => mm + column * right[axis] + row * down[axis]);
    };
    let grabbed = null;
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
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
  for (const axis of "xyz") find(axis).onchange = () => (go([..."xyz"].map((name) => +find(name).value || 0)), report());
  find("closer").onclick = () => zoom(1.4);
  find("further").onclick = () => zoom(1 / 1.4);

  return async (given, setTriggerValue) => {
    const pictures = (of) => of && JSON.stringify([of.anatomy, of.atlas, of.layers]);
    const [fresh, moved] = [pictures(given) !== pictures(data), given.at.join() !== data?.at.join() && given.at.join() !== told];
    [data, tell] = [given, setTriggerValue];
    view.centre ??= [...data.centre];
    if (moved || !view.at) view.at = [...data.at];
    if (moved || !told) told = view.at.map(Math.round).join();
    if (!fresh) return redraw();
    loaded = null;
    root.querySelector(".layers").inert = true;
    const [anatomy, atlas, ...maps] = await Promise.all([given.anatomy, given.atlas, ...given.layers.map(({ map }) => map)].map(fetched));
    if (pictures(given) !== pictures(data)) return;
    loaded = { anatomy, atlas, maps, colours: palette(data.ramps) };
    root.querySelector(".layers").inert = false;
    root.querySelector(".peaks").replaceChildren();
    for (const { letter, peak } of data.layers)
      add(root.querySelector(".peaks"), "button", { type: "button", textContent: `Peak of ${letter}`, onclick: () => (go(peak), report()) });
    build();
  };
}

export default function ({ parentElement, data, setTriggerValue }) {
  const root = parentElement.querySelector(".viewer");
  (root.update ??= viewer(root))(data, setTriggerValue);
}
