// A square to draw in. After each stroke it sends its picture to Python as a PNG data URL.
export default function ({ parentElement, data, setStateValue }) {
  const canvas = parentElement.querySelector("canvas");
  const pen = canvas.getContext("2d");
  const wipe = () => {
    pen.fillStyle = "white";
    pen.fillRect(0, 0, canvas.width, canvas.height);
  };
  if (!canvas.dataset.ready) {
    canvas.dataset.ready = "yes";
    wipe();
    if (data.drawing) {
      const earlier = new Image();
      earlier.onload = () => pen.drawImage(earlier, 0, 0);
      earlier.src = data.drawing;
    }
  }
  Object.assign(pen, { lineWidth: 18, lineCap: "round", lineJoin: "round", strokeStyle: "#111" });

  const place = (event) => {
    const box = canvas.getBoundingClientRect();
    const scale = canvas.width / box.width;
    return [(event.clientX - box.left) * scale, (event.clientY - box.top) * scale];
  };
  const extend = (event) => {
    pen.lineTo(...place(event));
    pen.stroke();
  };
  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    pen.beginPath();
    const [x, y] = place(event);
    pen.moveTo(x + 0.01, y); // A line of no length is not drawn, and a click must leave a dot.
    extend(event);
  };
  canvas.onpointermove = (event) => canvas.hasPointerCapture(event.pointerId) && extend(event);
  canvas.onpointerup = () => setStateValue("drawing", canvas.toDataURL("image/png"));
  parentElement.querySelector("button").onclick = () => {
    wipe();
    setStateValue("drawing", "");
  };
}
