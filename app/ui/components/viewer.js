// Cubes are indexed (right, front, up). In every plane the first axis runs to the right and the second upwards.
const PLANES = [
  { name: "Sagittal", fixed: 0, across: 1, up: 2, ends: "PA" },
  { name: "Coronal", fixed: 1, across: 0, up: 2, ends: "LR" },
  { name: "Axial", fixed: 2, across: 0, up: 1, ends: "LR" },
];
const SIZE = 288;

function unpacked(text) {
  const values = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  return { values, side: Math.round(Math.cbrt(values.length)) };
}

// Gives a function from a pixel to the cube's value there, interpolated within the plane.
function sampler({ values, side }, plane, depth) {
  const strides = [side * side, side, 1];
  const base = Math.min(Math.max(Math.floor(depth * side), 0), side - 1) * strides[plane.fixed];
  const [right, above] = [strides[plane.across], strides[plane.up]];
  const place = (pixel) => Math.min(Math.max(((pixel + 0.5) / SIZE) * side - 0.5, 0), side - 1.001);
  return (column, row) => {
    const [u, v] = [place(column), place(SIZE - 1 - row)];
    const [s, t, at] = [u % 1, v % 1, base + Math.floor(u) * right + Math.floor(v) * above];
    const lower = values[at] * (1 - s) + values[at + right] * s;
    return lower * (1 - t) + (values[at + above] * (1 - s) + values[at + above + right] * s) * t;
  };
}

function draw(canvas, layer, plane, shares, data) {
  const pen = canvas.getContext("2d");
  const image = pen.createImageData(SIZE, SIZE);
  const [anatomy, map] = [layer.anatomy, layer.map].map((cube) => sampler(cube, plane, shares[plane.fixed]));
  for (let row = 0, at = 0; row < SIZE; row++) {
    for (let column = 0; column < SIZE; column++, at += 4) {
      const [grey, value] = [anatomy(column, row), (map(column, row) - 128) / 127];
      const cover = Math.abs(value) > data.threshold ? data.opacity : 0;
      const [ramp, along] = [data.ramps[value < 0 ? 1 : 0], Math.min(Math.abs(value) * 2, 1.999)];
      const [from, to] = [ramp[Math.floor(along)], ramp[Math.floor(along) + 1]];
      for (let c = 0; c < 3; c++) image.data[at + c] = grey + cover * (from[c] + (to[c] - from[c]) * (along % 1) - grey);
      image.data[at + 3] = 255;
    }
  }
  pen.putImageData(image, 0, 0);
  pen.fillStyle = "rgba(90, 220, 255, 0.55)";
  pen.fillRect(shares[plane.across] * SIZE, 0, 1, SIZE);
  pen.fillRect(0, (1 - shares[plane.up]) * SIZE, SIZE, 1);
  Object.assign(pen, { fillStyle: "white", font: "bold 22px sans-serif" });
  pen.fillText(plane.ends[0], 6, 24);
  pen.fillText(plane.ends[1], SIZE - 22, 24);
}

export default function ({ parentElement, data, setStateValue }) {
  const shares = data.at.map((mm, axis) => (mm - data.corner[axis]) / data.box);
  const mni = () => shares.map((share, axis) => Math.round(data.corner[axis] + share * data.box));
  const drawings = [];
  const redraw = () => {
    drawings.forEach((drawing) => drawing());
    const [x, y, z] = mni();
    const side = x < 0 ? " (left)" : x > 0 ? " (right)" : "";
    parentElement.querySelector(".place").textContent = `MNI x ${x}${side}, y ${y}, z ${z} mm. Click or drag to move.`;
  };
  const move = (plane, across, up) => {
    [shares[plane.across], shares[plane.up]] = [across, up].map((share) => Math.min(Math.max(share, 0), 1));
    redraw();
  };
  const rows = data.layers.map(({ title, anatomy, map }) => {
    const layer = { anatomy: unpacked(anatomy), map: unpacked(map) };
    const strip = Object.assign(document.createElement("div"), { className: "planes" });
    for (const plane of PLANES) {
      const canvas = Object.assign(document.createElement("canvas"), { width: SIZE, height: SIZE, tabIndex: 0 });
      canvas.ariaLabel = `${plane.name} plane. The arrow keys move.`;
      const follow = (event) => {
        const box = canvas.getBoundingClientRect();
        move(plane, (event.clientX - box.left) / box.width, (box.bottom - event.clientY) / box.height);
      };
      canvas.onpointerdown = (event) => (canvas.setPointerCapture(event.pointerId), follow(event));
      canvas.onpointermove = (event) => canvas.hasPointerCapture(event.pointerId) && follow(event);
      canvas.onpointerup = canvas.onblur = () => mni().join() !== data.at.join() && setStateValue("at", mni().join());
      canvas.onkeydown = (event) => {
        const step = { ArrowLeft: [-2, 0], ArrowRight: [2, 0], ArrowUp: [0, 2], ArrowDown: [0, -2] }[event.key];
        if (!step) return;
        event.preventDefault();
        move(plane, shares[plane.across] + step[0] / data.box, shares[plane.up] + step[1] / data.box);
      };
      drawings.push(() => draw(canvas, layer, plane, shares, data));
      strip.append(canvas);
    }
    const row = document.createElement("div");
    row.append(Object.assign(document.createElement("b"), { textContent: title }), strip);
    return row;
  });
  parentElement.querySelector(".layers").replaceChildren(...rows);
  redraw();
}
