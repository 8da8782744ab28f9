// A row of pictures to choose from. Arrow keys move along it.
export default function ({ parentElement, data, setTriggerValue }) {
  const row = parentElement.querySelector(".row");
  row.style.flexWrap = data.wrap ? "wrap" : "";
  const add = (parent, tag, more) => parent.appendChild(Object.assign(document.createElement(tag), more));
  const shown = JSON.stringify(data.tiles.map(({ key, words, marks, src }) => [key, words, marks, src.length]));
  const fresh = row.dataset.shown !== shown;
  if (fresh) {
    row.dataset.shown = shown;
    row.replaceChildren();
    for (const tile of data.tiles) {
      const button = add(row, "button", { type: "button", title: tile.words, ariaLabel: tile.words });
      button.dataset.key = tile.key;
      add(button, "img", { src: tile.src, alt: "", className: data.sharp ? "sharp" : "" });
      const marks = add(button, "div", { className: "marks" });
      for (const [letter, right] of tile.marks)
        add(marks, "span", { className: right ? "right" : "wrong", textContent: `${letter} ${right ? "✓" : "✗"}` });
      if (tile.name) add(button, "div", { className: "name", textContent: tile.name });
    }
  }
  const mark = (key) => [...row.children].forEach((each) => (each.ariaPressed = String(each.dataset.key === key)));
  const pick = (button) => button && (button.focus(), mark(button.dataset.key), setTriggerValue("picked", button.dataset.key));
  mark(data.selected);
  const current = row.querySelector("[aria-pressed=true]");
  const left = current ? current.offsetLeft - row.offsetLeft : 0;
  if ((fresh || current) && (left < row.scrollLeft || left + 80 > row.scrollLeft + row.clientWidth)) row.scrollLeft = left - 80;
  row.onclick = (event) => pick(event.target.closest("button"));
  row.onkeydown = (event) => {
    const way = { ArrowLeft: "previousElementSibling", ArrowRight: "nextElementSibling" }[event.key];
    if (way) event.preventDefault(), pick(event.target[way]);
  };
}
