// The report is the page as it stands, with its styles and pictures inside it and no script.
const DROPPED = `script, iframe, [data-testid=stIconMaterial], [data-testid=stElementToolbar], [data-testid=stButton],
  [data-testid=stDownloadButton], [data-testid=stFileUploader], [data-testid=stPageLink], [data-testid=stPopover],
  [data-testid=stTooltipIcon], [role=img][translate=no]`;

function frozen(node) {
  if (node.nodeType !== Node.ELEMENT_NODE) return node.cloneNode();
  if (node.matches(DROPPED)) return document.createTextNode("");
  if (node instanceof HTMLCanvasElement) {
    const { width, height } = node.getBoundingClientRect();
    return Object.assign(new Image(width, height), { src: node.toDataURL() });
  }
  const copy = node.cloneNode();
  if (node instanceof HTMLInputElement) {
    copy.setAttribute("value", node.value);
    copy.toggleAttribute("checked", node.checked);
  }
  copy.append(...[...(node.shadowRoot ?? node).childNodes].map(frozen));
  return copy;
}

function report() {
  const page = document.implementation.createHTMLDocument(`LaCIM Explorer: ${document.querySelector("h1")?.innerText}`);
  const add = (parent, tag, textContent) => parent.appendChild(Object.assign(page.createElement(tag), { textContent }));
  add(page.head, "meta", "").setAttribute("charset", "utf-8");
  const rules = [...document.styleSheets].flatMap((sheet) => [...sheet.cssRules].map((rule) => rule.cssText));
  const main = document.querySelector("[data-testid=stMainBlockContainer]");
  const { font, color } = getComputedStyle(main);
  const own = `body { font: ${font}; color: ${color}; width: ${main.offsetWidth}px; margin: auto; overflow: auto; }`;
  add(page.head, "style", [...rules.filter((rule) => !rule.startsWith("@font-face")), own].join("\n"));
  page.body.append(frozen(main));
  const chosen = [...document.querySelectorAll("[data-testid=stSidebarUserContent] [data-testid=stCaptionContainer]")];
  const about = [`Saved from LaCIM Explorer on ${new Date().toLocaleString()}`, ...chosen.map((line) => line.innerText)];
  add(page.body, "p", [...about, location.href].join(" · ")).style = "padding: 0 2.5rem 2rem; font-size: 0.8rem";
  return `<!doctype html>${page.documentElement.outerHTML}`;
}

export default function ({ parentElement }) {
  const link = parentElement.querySelector("#link");
  link.onclick = () => {
    // The clipboard's own API is closed to a classroom's plain HTTP.
    const field = Object.assign(document.createElement("textarea"), { value: location.href });
    document.body.append(field);
    field.select();
    link.textContent = document.execCommand("copy") ? "Copied" : "Copy the address bar";
    field.remove();
    setTimeout(() => (link.textContent = "Copy link"), 2000);
  };
  parentElement.querySelector("#save").onclick = () => {
    const href = URL.createObjectURL(new Blob([report()], { type: "text/html" }));
    Object.assign(document.createElement("a"), { href, download: `lacim-${location.pathname.slice(1) || "start"}.html` }).click();
  };
}
