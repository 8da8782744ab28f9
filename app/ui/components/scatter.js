// Scatter plots of the same points. They share the hover, the ring and the lasso. A click selects and a drag lassoes.
const [W, H, PAD, NEAR] = [480, 330, 14, 12];
const SHAPES = ["M-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0", "M0-5L5 4H-5Z", "M-3.5-3.5h7v7h-7Z", "M0-5L5 0L0 5L-5 0Z", "M0 5L5-4H-5Z"];

function add(parent, tag, attributes = {}, text = "") {
  const svg = ["svg", "path", "circle", "polygon"].includes(tag);
  const node = svg ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return parent.appendChild(node);
}

const inside = ([x, y], ring) =>
  ring.reduce((odd, [ax, ay], at) => {
    const [bx, by] = ring.at(at - 1);
    return odd !== (ay > y !== by > y && x < ((bx - ax) * (y - ay)) / (by - ay) + ax);
  }, false);

export default function ({ parentElement, data, setTriggerValue }) {
  const root = parentElement.querySelector(".scatter");
  root.replaceChildren();
  // With two groupings at once, every other shape is hollow, so that it shows through the colours.
  const mark = (shape, colour) => ({
    d: SHAPES[shape % SHAPES.length],
    ...(data.hollow && shape % 2 ? { fill: "transparent", stroke: colour, "stroke-width": 1.4 } : { fill: colour }),
  });
  const legend = add(root, "div", { class: "legend" });
  for (const [name, colour, shape] of data.legend) {
    const entry = add(legend, "span");
    add(add(entry, "svg", { viewBox: "-6 -6 12 12", width: 14 }), "path", mark(shape, colour));
    entry.append(name);
  }
  const plots = add(root, "div", { class: "plots" });
  const tip = add(root, "div", { class: "tip", role: "tooltip", hidden: "" });
  const [picture, words] = [add(tip, "div", { class: "picture" }), add(tip, "div")];
  picture.style.cssText = `background-image: url(${data.sheet}); background-size: ${data.across * 84}px;
    image-rendering: ${data.sharp ? "pixelated" : "auto"}`;
  const panels = data.panels.map(({ title, points, ring }) => {
    const figure = add(plots, "figure");
    add(figure, "figcaption", {}, title);
    const svg = add(figure, "svg", { viewBox: `0 0 ${W} ${H}`, class: "plot", role: "img", "aria-label": title });
    const place = ([x, y]) => [PAD + x * (W - 2 * PAD), H - PAD - y * (H - 2 * PAD)];
    const at = points.map(place);
    at.forEach(([x, y], row) => {
      const look = { ...mark(data.shapes[row], data.colours[row]), class: data.lit[row] ? "point" : "point dim" };
      add(svg, "path", { ...look, transform: `translate(${x} ${y})`, "data-row": row });
    });
    const [cx, cy] = ring ? place(ring) : [-99, -99];
    const circle = (name, more) => add(svg, "circle", { class: name, ...more });
    return { svg, at, ring: circle("ring", { cx, cy, r: 11 }), hover: circle("hover", { cx: -99, r: 8 }) };
  });
  const move = (name, row) =>
    panels.forEach((panel) => (panel.at[row] ?? [-99, -99]).forEach((value, axis) => panel[name].setAttribute(["cx", "cy"][axis], value)));
  for (const { svg, at } of panels) {
    const lasso = add(svg, "polygon", { class: "lasso" });
    let path = null;
    const where = ({ clientX, clientY }) => {
      const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(svg.getScreenCTM().inverse());
      return [x, y];
    };
    const nearest = ([x, y]) => {
      const distances = at.map(([px, py]) => Math.hypot(px - x, py - y));
      const least = Math.min(...distances);
      return least < NEAR ? distances.indexOf(least) : -1;
    };
    const hover = (row, event) => {
      move("hover", row);
      if ((tip.hidden = row < 0)) return;
      const box = root.getBoundingClientRect();
      tip.style.cssText = `left: ${Math.min(event.clientX - box.left + 14, box.width - 130)}px; top: ${event.clientY - box.top + 14}px`;
      picture.style.backgroundPosition = `${-84 * (row % data.across)}px ${-84 * Math.floor(row / data.across)}px`;
      words.textContent = data.words[row];
    };
    svg.onpointerdown = (event) => (svg.setPointerCapture(event.pointerId), (path = [where(event)]));
    svg.onpointerleave = () => hover(-1);
    svg.onpointermove = (event) => {
      if (path) path.push(where(event)), lasso.setAttribute("points", path.join(" "));
      hover(path ? -1 : nearest(where(event)), event);
    };
    svg.onpointerup = () => {
      if (!path) return;
      const [drawn, [x, y]] = [path, path[0]];
      path = null;
      lasso.removeAttribute("points");
      if (drawn.some(([px, py]) => Math.hypot(px - x, py - y) > NEAR))
        return setTriggerValue("chose", { caught: at.flatMap((point, row) => (inside(point, drawn) ? [row] : [])) });
      const row = nearest([x, y]);
      if (row >= 0) move("ring", row), setTriggerValue("chose", { clicked: row });
    };
  }
}
