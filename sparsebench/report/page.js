// The report's behaviour. The page defines `chart` and `downloads` before this runs.
const element = id => document.getElementById(id);
const CONTROLS = ["cell", "x", "y", "log-x", "log-y"];
const FLOOR = 1e-16; // on a logarithmic axis, a suboptimality of zero is drawn here
const NARROW = 640, PRINTED_WIDTH = 670; // pixels
const hidden = new Set(); // the names that the legend has switched off
let isPrinting = false;

function save(name, url) {
  Object.assign(document.createElement("a"), {href: url, download: name}).click();
}

// The address holds the menus' state, so that Back, a reload and a shared link all restore it.
function readAddress() {
  const stored = new URLSearchParams(location.hash.slice(1));
  for (const id of CONTROLS) {
    const control = element(id);
    if (control.type === "checkbox") {
      control.checked = stored.has(id) ? stored.get(id) === "1" : chart.log;
    } else {
      control.selectedIndex = control.options[stored.get(id)] ? Number(stored.get(id)) : 0;
    }
  }
}

function writeAddress() {
  const state = CONTROLS.map(id => [id, Number(element(id).selectedIndex ?? element(id).checked)]);
  history.replaceState(null, "", `#${new URLSearchParams(state)}`);
}

// Plotly reads tags and entities in labels.
const plain = text => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

function wrapped(text, letters) {
  const lines = text.match(new RegExp(`\\S.{0,${letters - 1}}(?=\\s|$)|\\S{1,${letters}}`, "g")) ?? [];
  return lines.map(plain).join("<br>");
}

function tracesOf(line, x, y, letters) {
  const floor = element("log-y").checked && y === "suboptimality" ? FLOOR : -Infinity;
  const late = new Set(x === "seconds" ? line.late : []);
  const shown = (values, least = -Infinity) => (values ?? [])
    .filter((_, i) => !late.has(i))
    .map(value => typeof value === "number" ? Math.max(value, least) : value && plain(value));
  const across = shown(line.values[x]), up = shown(line.values[y], floor);
  const stars = line.marked?.[y] ?? [];
  const shared = {legendgroup: line.name, visible: hidden.has(line.name) ? "legendonly" : true};
  const curve = {
    ...shared, x: up.length ? across : [null], y: up.length ? up : [null],
    name: wrapped(line.name, letters), mode: "lines+markers", line: {color: line.colour, width: 2.5},
    marker: {
      symbol: up.map((_, i) => stars[i] ? "star" : "circle"),
      size: up.map((_, i) => stars[i] ? 13 : 5), opacity: 1, line: {width: 0},
    },
  };
  const [lows, highs] = (line.bands[y] ?? line.bands[x] ?? []).map(edge => shown(edge, line.bands[y] ? floor : -Infinity));
  if (!lows) return {curve};
  if (up.length === 1 && line.bands[y]) {
    curve.error_y = {array: [highs[0] - up[0]], arrayminus: [up[0] - lows[0]], symmetric: false};
    return {curve};
  }
  const outline = (there, back) => [...there, ...[...back].reverse()];
  const band = {
    ...shared, showlegend: false, hoverinfo: "skip", mode: "lines", line: {width: 0},
    fill: "toself", fillcolor: line.colour, opacity: 0.2,
    x: line.bands[y] ? outline(across, across) : outline(lows, highs),
    y: line.bands[y] ? outline(lows, highs) : outline(up, up),
  };
  return {curve, band};
}

function draw() {
  const cell = chart.cells[element("cell").selectedIndex];
  if (!cell) return;
  const [x, y] = [element("x").value, element("y").value];
  const width = isPrinting ? PRINTED_WIDTH : element("chart").clientWidth;
  const isNarrow = width < NARROW, letters = Math.floor(width / 9);
  // Dragging would zoom, and take the swipe that should scroll the page.
  const isTouched = isNarrow || matchMedia("(pointer: coarse)").matches;
  const axis = id => ({
    title: {text: plain(chart.names[element(id).value] ?? ""), standoff: 6},
    type: element(`log-${id}`).checked ? "log" : "-",
    exponentformat: "power", minorloglabels: "none", nticks: isNarrow ? 5 : 9, automargin: true, fixedrange: isTouched, zeroline: false,
  });
  const parts = cell.lines.map(line => tracesOf(line, x, y, isNarrow ? letters - 6 : Math.floor(letters / 2)));
  const title = wrapped(cell.title, letters), caveats = wrapped(chart.caveats.join(" "), Math.floor(width / 6.5));
  const heading = 22 * title.split("<br>").length + (caveats ? 16 * caveats.split("<br>").length : 0);
  const layout = {
    width, height: heading + (isNarrow ? 340 + 20 * Math.min(parts.length, 12) : 440),
    title: {text: title, font: {size: 15}, subtitle: {text: caveats, font: {size: 11}}, y: 1, yanchor: "top", pad: {t: 22}},
    xaxis: axis("x"), yaxis: axis("y"), margin: {t: heading + 24, l: 10, r: 14, b: 10},
    dragmode: isTouched ? false : "zoom", showlegend: true, font: {color: "#222"},
    legend: isNarrow ? {orientation: "h", yref: "container", y: 0, yanchor: "bottom", x: 0} : {tracegroupgap: 0},
  };
  // The buttons are listed, so that none can offer to upload the results.
  const settings = {
    displaylogo: false, showSendToCloud: false, displayModeBar: isTouched ? false : "hover",
    modeBarButtons: [["zoom2d", "pan2d", "resetScale2d"]],
  };
  const traces = [...parts.map(part => part.curve), ...parts.map(part => part.band).filter(Boolean)];
  const caption = `The ${chart.names[y]} against ${chart.names[x]} on ${cell.title}.`;
  element("caption").textContent = [caption, chart.caption, ...chart.caveats].join(" ");
  return Plotly.react("chart", traces, layout, settings).then(() => wireLegend(cell));
}

function toggle(name) {
  hidden.delete(name) || hidden.add(name);
  return draw();
}

// Plotly's own legend answers only to the mouse.
function wireLegend(cell) {
  const toggles = () => element("chart").querySelectorAll(".legendtoggle");
  toggles().forEach((target, i) => {
    const name = cell.lines[i].name;
    const attributes = {tabindex: 0, role: "checkbox", "aria-label": name, "aria-checked": !hidden.has(name)};
    for (const pair of Object.entries(attributes)) target.setAttribute(...pair);
    target.onkeydown = event => {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      toggle(name).then(() => toggles()[i].focus());
    };
  });
  element("chart").removeAllListeners("plotly_legendclick");
  element("chart").on("plotly_legendclick", event => (toggle(cell.lines[event.curveNumber].name), false));
  element("chart").on("plotly_legenddoubleclick", () => false);
}

// Each table takes the first of these looks in which it fits.
function fitTables() {
  for (const frame of document.querySelectorAll(".frame")) {
    const table = frame.firstElementChild;
    frame.style.width = isPrinting ? `${PRINTED_WIDTH}px` : "";
    for (const look of ["roomy", "roomy tight", "tight", "stacked"]) {
      table.className = `sortable ${look}`;
      if (table.offsetWidth <= frame.clientWidth) break;
    }
    frame.style.width = "";
  }
}

function sortBy(heading) {
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  const body = heading.closest("table").tBodies[0];
  const compare = (first, second) => {
    const [a, b] = [first, second].map(row => row.cells[heading.cellIndex]);
    if (a.dataset.key === undefined) return sign * a.textContent.localeCompare(b.textContent, "en", {numeric: true});
    // A target that was not reached sorts last in both directions.
    return (a.dataset.key === "") - (b.dataset.key === "") || sign * (a.dataset.key - b.dataset.key);
  };
  for (const other of heading.parentNode.cells) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  body.append(...[...body.rows].sort(compare));
}

function layOut(forPrint) {
  isPrinting = forPrint;
  if (forPrint) for (const folded of document.querySelectorAll("details")) folded.open = true;
  fitTables();
  draw();
}

chart.cells.forEach(cell => element("cell").add(new Option(cell.title, cell.title)));
for (const id of ["x", "y"]) chart[`${id}s`].forEach(key => element(id).add(new Option(chart.names[key], key)));
for (const table of document.querySelectorAll(".sortable")) {
  const headings = [...table.tHead.rows[0].cells];
  for (const heading of headings) heading.addEventListener("click", () => sortBy(heading));
  for (const entry of table.querySelectorAll("td")) {
    entry.dataset.label = headings[entry.cellIndex].textContent;
    entry.classList.toggle("prose", entry.textContent.length > 40);
  }
}
for (const button of document.querySelectorAll("button[data-table]")) {
  const {table, format} = button.dataset;
  button.onclick = () => save(`${table}.${format}`, URL.createObjectURL(new Blob([downloads[table][format]])));
}
element("download-chart").onclick = () => Plotly.toImage("chart", {format: "svg", width: null, height: null})
  .then(url => save("chart.svg", url));
element("controls").addEventListener("change", () => (writeAddress(), draw()));
document.addEventListener("toggle", fitTables, true);
for (const name of ["pageshow", "hashchange"]) addEventListener(name, () => (readAddress(), draw()));
addEventListener("resize", () => isPrinting || layOut(false));
addEventListener("beforeprint", () => layOut(true));
addEventListener("afterprint", () => layOut(false));
matchMedia("print").addEventListener("change", event => layOut(event.matches));
readAddress();
layOut(false);
