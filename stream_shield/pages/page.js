const element = (id) => document.getElementById(id);
const [BLUE, PALE, RED, AMBER, GREEN, GREY] = ["#1f5fa8", "rgba(31,95,168,0.22)", "#b3261e", "#e69f00", "#2c8c67", "#8c97a3"];
const COLOURS = [BLUE, AMBER, GREEN, RED, "#8659a8", "#56b4e9", "#8a5a2b", "#cc79a7", "#55616e", "#a6b829"];

// Plotly reads a few HTML tags in its labels.
const asLabel = (text) => text.replace(/&/g, "&amp;").replace(/</g, "&lt;").replace(/>/g, "&gt;");
const asName = (text) => asLabel(text.length > 24 ? text.slice(0, 23) + "…" : text);

const GRID = "#eef1f4";
const PLOT_OPTIONS = { displayModeBar: false, responsive: true, showTips: false };
const plotLayout = (title, height) => ({
  height, showlegend: true, hovermode: "closest", dragmode: "zoom",
  title: { text: `<b>${title}</b>`, x: 0, xref: "container", y: 1, yanchor: "top", pad: { t: 12 }, font: { size: 14 } },
  font: { family: "system-ui, sans-serif", size: 12, color: "#1c2530" },
  margin: { l: 64, r: 220, t: 32, b: 36, autoexpand: false }, legend: { x: 1.01, y: 1, tracegroupgap: 0 },
});

async function unpack(id) {
  const bytes = atob(element(id).textContent), array = new Uint8Array(bytes.length);
  for (let place = 0; place < bytes.length; place++) array[place] = bytes.charCodeAt(place);
  return new Response(new Blob([array]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}
