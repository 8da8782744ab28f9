// The report is the page as it stands, with its styles and pictures inside it and no script.
const DROPPED = `script, iframe, [data-testid=stIconMaterial], [data-testid=stElementToolbar], [data-testid=stButton],
  [data-testid=stDownloadButton], [data-testid=stFileUploader], [data-testid=stPageLink], [data-testid=stPopover],
  [data-testid=stTooltipIcon], [role=img][translate=no], [class*=st-key-private]`;

function frozen(node) {
  if (node.nodeType !== Node.ELEMENT_NODE) return node.cloneNode();
  // An icon is a word in a font of its own, and would be printed as that word.
  if (node.matches(DROPPED) || /Material Symbols/.test(getComputedStyle(node).fontFamily)) return document.createTextNode("");
  if (node instanceof HTMLCanvasElement) {
    const { width, height } = node.getBoundingClientRect();
    // A canvas that may show a face gives another in its place.
    return Object.assign(new Image(width, height), { src: (node.forSaving?.() ?? node).toDataURL() });
  }
  const copy = node.cloneNode();
  // A component's own styles must not reach the rest of the page.
  if (node instanceof HTMLStyleElement && node.getRootNode().host) return Object.assign(copy, { textContent: `@scope { ${node.textContent} }` });
  if (node instanceof HTMLInputElement) {
    copy.setAttribute("value", node.value);
    copy.toggleAttribute("checked", node.checked);
  }
  copy.append(...[...(node.shadowRoot ?? node).childNodes].map(frozen));
  return copy;
}

// The text's own font goes along, since charts have measured their legends in it.
async function fonts() {
  const faces = [...document.styleSheets].flatMap((sheet) =>
    [...sheet.cssRules].filter((rule) => rule instanceof CSSFontFaceRule).map((rule) => [rule, sheet.href ?? location.href]),
  );
  const used = faces.filter(([{ style }]) => /Source Sans/.test(style.fontFamily) && style.fontStyle !== "italic");
  const embedded = async ([{ cssText }, base]) => {
    const [written, path] = cssText.match(/url\("(.+?)"\)/);
    const [reader, blob] = [new FileReader(), await (await fetch(new URL(path, base))).blob()];
    await new Promise((done) => ((reader.onload = done), reader.readAsDataURL(blob)));
    return cssText.replace(written, `url("${reader.result}")`);
  };
  return (await Promise.allSettled(used.map(embedded))).map(({ value }) => value ?? "");
}

async function report() {
  const page = document.implementation.createHTMLDocument(`LaCIM Explorer: ${document.querySelector("h1")?.innerText}`);
  const add = (parent, tag, textContent) => parent.appendChild(Object.assign(page.createElement(tag), { textContent }));
  add(page.head, "meta", "").setAttribute("charset", "utf-8");
  const rules = [...document.styleSheets].flatMap((sheet) => [...sheet.cssRules].map((rule) => rule.cssText));
  const main = document.querySelector("[data-testid=stMainBlockContainer]");
  const { font, color } = getComputedStyle(main);
  const { backgroundColor, colorScheme } = getComputedStyle(document.querySelector(".stApp"));
  const own = `body { font: ${font}; color: ${color}; background: ${backgroundColor}; color-scheme: ${colorScheme};
    width: ${main.offsetWidth}px; margin: auto; overflow: auto; }
    .legend [clip-path] { clip-path: none; } .main-svg { overflow: visible !important; }`;
  add(page.head, "style", [...rules.filter((rule) => !rule.startsWith("@font-face")), ...(await fonts()), own].join("\n"));
  page.body.append(frozen(main));
  const chosen = [...document.querySelectorAll(".st-key-legend [data-testid=stCaptionContainer]")];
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
  parentElement.querySelector("#save").onclick = async () => {
    const href = URL.createObjectURL(new Blob([await report()], { type: "text/html" }));
    Object.assign(document.createElement("a"), { href, download: `lacim-${location.pathname.slice(1) || "start"}.html` }).click();
  };
}
