// Cut planes from volumes and paint them. Space is MNI: x runs to the subject's right, y to the front and z up.
const PLANES = [
  { name: "Sagittal", fixed: 0, across: 1, up: 2, ends: "PA" },
  { name: "Coronal", fixed: 1, across: 0, up: 2, ends: "LR" },
  { name: "Axial", fixed: 2, across: 0, up: 1, ends: "LR" },
];
const volumes = new Map();

// A volume is deflated numbers in C order, with the matrix from millimetres to its indices.
function fetched({ url, shape, matrix, wide }) {
  if (!volumes.has(url)) {
    if (volumes.size > 12) volumes.delete(volumes.keys().next().value);
    const inflated = (reply) => new Response(reply.body.pipeThrough(new DecompressionStream("deflate"))).arrayBuffer();
    volumes.set(url, fetch(url).then(inflated));
  }
  return volumes.get(url).then((bytes) => ({ values: new (wide ? Int16Array : Uint8Array)(bytes), shape, matrix }));
}

// Where a plane's pixels lie: the first one's millimetres, and the step to the next in its row and in its column.
function frameOf(plane, depth, view, size) {
  const step = view.box / view.zoom / size;
  const sign = view.radiological && plane.across === 0 ? -1 : 1;
  const [origin, right, down] = [[0, 0, 0], [0, 0, 0], [0, 0, 0]];
  origin[plane.fixed] = depth;
  origin[plane.across] = view.centre[plane.across] - (sign * step * (size - 1)) / 2;
  origin[plane.up] = view.centre[plane.up] + (step * (size - 1)) / 2;
  [right[plane.across], down[plane.up]] = [sign * step, -step];
  return { origin, right, down, size, step, sign };
}

function cut({ values, shape: [X, Y, Z], matrix }, { origin, right, down, size }, smooth) {
  const index = (point, shift) => matrix.map((row) => row[0] * point[0] + row[1] * point[1] + row[2] * point[2] + shift * row[3]);
  const [start, [ax, ay, az], below, out] = [index(origin, 1), index(right, 0), index(down, 0), new Float32Array(size * size)];
  for (let row = 0, at = 0; row < size; row++) {
    let [x, y, z] = start.map((value, axis) => value + row * below[axis]);
    for (let column = 0; column < size; column++, at++, x += ax, y += ay, z += az) {
      if (x < 0 || y < 0 || z < 0 || x >= X - 1 || y >= Y - 1 || z >= Z - 1) continue;
      if (!smooth) {
        out[at] = values[(((x + 0.5) | 0) * Y + ((y + 0.5) | 0)) * Z + ((z + 0.5) | 0)];
        continue;
      }
      const i = x | 0, j = y | 0, k = z | 0, u = x - i, v = y - j, w = z - k;
      const a = (i * Y + j) * Z + k, b = a + Z, c = a + Y * Z, d = c + Z;
      const near = (values[a] + (values[a + 1] - values[a]) * w) * (1 - v) + (values[b] + (values[b + 1] - values[b]) * w) * v;
      const far = (values[c] + (values[c + 1] - values[c]) * w) * (1 - v) + (values[d] + (values[d + 1] - values[d]) * w) * v;
      out[at] = near + (far - near) * u;
    }
  }
  return out;
}

const valueAt = (volume, point, smooth) => cut(volume, { origin: point, right: [0, 0, 0], down: [0, 0, 0], size: 1 }, smooth)[0];

// The label of an atlas that lies nearest a point, and how far away it is.
function nearest(atlas, point) {
  const { values, shape: [, Y, Z], matrix } = atlas;
  atlas.named ??= Array.from(values.keys()).filter((at) => values[at]);
  const [x, y, z] = matrix.map((row) => row[0] * point[0] + row[1] * point[1] + row[2] * point[2] + row[3]);
  let [least, label] = [Infinity, 0];
  for (const at of atlas.named) {
    const squared = (((at / (Y * Z)) | 0) - x) ** 2 + ((((at / Z) | 0) % Y) - y) ** 2 + ((at % Z) - z) ** 2;
    if (squared < least) [least, label] = [squared, values[at]];
  }
  return { label, mm: Math.sqrt(least) / matrix[0][0] };
}

// A table of colours for values from -1 to 1, in 511 steps.
function palette(ramps) {
  const colours = new Uint8Array(511 * 3);
  for (let step = 0; step < 511; step++) {
    const [ramp, along] = [ramps[step < 255 ? 1 : 0], Math.min((Math.abs(step - 255) / 255) * 2, 1.999)];
    const [from, to] = [ramp[Math.floor(along)], ramp[Math.floor(along) + 1]];
    for (let c = 0; c < 3; c++) colours[3 * step + c] = from[c] + (to[c] - from[c]) * (along % 1);
  }
  return colours;
}

// `gain` turns the map's numbers into -1 to 1, and `regions` is a cut of the atlas, of which `region` is outlined.
function paint(pen, size, { grey, map, regions }, { gain, threshold, opacity, colours, level, width, region }) {
  const image = pen.createImageData(size, size);
  const [pixels, low, slope] = [image.data, 255 * (level - width / 2), 1 / width];
  for (let at = 0, to = 0; at < grey.length; at++, to += 4) {
    const shade = Math.min(Math.max((grey[at] - low) * slope, 0), 255);
    const value = Math.min(Math.max(map[at] * gain, -1), 1);
    const cover = Math.abs(value) > threshold ? opacity : 0;
    const colour = 3 * ((255.5 + 255 * value) | 0);
    pixels[to] = shade + cover * (colours[colour] - shade);
    pixels[to + 1] = shade + cover * (colours[colour + 1] - shade);
    pixels[to + 2] = shade + cover * (colours[colour + 2] - shade);
    pixels[to + 3] = 255;
    if (!region || regions[at] !== region) continue;
    if (regions[at - 1] !== region || regions[at + 1] !== region || regions[at - size] !== region || regions[at + size] !== region)
      pixels.set([60, 255, 170], to);
  }
  pen.putImageData(image, 0, 0);
}

function annotate(pen, plane, frame, at, crosshair) {
  const { origin, size, step, sign } = frame;
  if (crosshair) {
    const [x, y] = [((at[plane.across] - origin[plane.across]) * sign) / step, (origin[plane.up] - at[plane.up]) / step];
    pen.fillStyle = "rgba(90, 220, 255, 0.6)";
    for (const side of [-size - 6, 7]) pen.fillRect(x + side, y, size, 1), pen.fillRect(x, y + side, 1, size);
  }
  const letters = sign > 0 ? plane.ends : [...plane.ends].reverse();
  const high = Math.max(size / 22, 13);
  Object.assign(pen, { fillStyle: "rgb(230, 230, 230)", font: `bold ${high}px sans-serif`, textAlign: "left" });
  pen.fillText(letters[0], 5, high + 3);
  pen.fillText(letters[1], size - high, high + 3);
  pen.font = `${0.85 * high}px sans-serif`;
  pen.fillText(`${"xyz"[plane.fixed]} = ${Math.round(origin[plane.fixed])}`, 5, size - 6);
  if (!crosshair) return;
  const mm = step * size > 100 ? 20 : 5;
  pen.fillRect(size - 8 - mm / step, size - 8, mm / step, 2);
  Object.assign(pen, { textAlign: "right" }).fillText(`${mm} mm`, size - 8, size - 13);
}
