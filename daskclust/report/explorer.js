// The page's controls. Users' text reaches the page only through textContent, value and PlainText.
"use strict";

const FADED = 0.07;

function unpack(text, Kind) {
  return new Kind(Uint8Array.from(atob(text), (each) => each.charCodeAt(0)).buffer);
}

// Older browsers have no Float16Array.
function fromHalf(bits) {
  const exponent = (bits >> 10) & 31;
  const fraction = (bits & 1023) / 1024;
  const size = exponent === 0 ? fraction * 2 ** -14 : (1 + fraction) * 2 ** (exponent - 15);
  return exponent === 31 ? NaN : bits >> 15 ? -size : size;
}

function valuesOf({ values, middle, unit }) {
  return Float64Array.from(unpack(values, Uint16Array), (bits) => middle + unit * fromHalf(bits));
}

function percent(share) {
  return `${share >= 0.001 ? (100 * share).toFixed(1) : Number((100 * share).toPrecision(2))}%`;
}

// A spreadsheet would run a cell that begins like a formula.
function csvCell(text) {
  return `"${text.replace(/^(?=\s*[-+=@\t\r])/, "'").replaceAll('"', '""')}"`;
}

function download(name, text) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  link.download = name;
  link.click();
}

class Explorer {
  constructor(root) {
    this.find = (name) => root.querySelector(`.${name}`);
    this.data = JSON.parse(root.dataset.sample);
    this.leaves = unpack(this.data.leaves, Int32Array);
    this.highlighted = null;
    this.source = new Bokeh.ColumnDataSource({ data: { x: [], y: [], color: [], alpha: [] } });
    this.plot = this.newPlot();
    ["x", "y"].forEach((axis, place) => {
      const select = this.find(axis);
      select.append(...this.data.columns.map((column, at) => new Option(column.title, at)));
      select.value = Math.min(place, this.data.columns.length - 1);
      select.addEventListener("change", () => this.showColumns());
    });
    const slider = this.find("cut");
    Object.assign(slider, { max: this.data.cuts.length - 1, value: this.data.own });
    slider.hidden = this.data.cuts.length === 1;
    slider.addEventListener("input", () => this.showCut());
    this.find("save").addEventListener("click", () => this.saveNames());
    this.showCut();
    this.showColumns();
    Bokeh.Plotting.show(this.plot, this.find("plot"));
  }

  get cut() {
    return this.data.cuts[this.find("cut").value];
  }

  newPlot() {
    const tools = "pan,box_zoom,wheel_zoom,reset,save";
    const plot = Bokeh.Plotting.figure({ height: 560, sizing_mode: "stretch_width", tools });
    const [x, y, color, alpha] = ["x", "y", "color", "alpha"].map((field) => ({ field }));
    const style = { fill_color: color, fill_alpha: alpha, line_color: null };
    this.dots = plot.scatter({ x, y, source: this.source, ...style });
    plot.toolbar.logo = null;
    plot.grid.visible = false;
    plot.axis.axis_label_text_font_style = "normal";
    return plot;
  }

  colorOf(label) {
    const colors = this.data.colors;
    return colors.at(label < 0 ? -1 : label % (colors.length - 1));
  }

  showCut() {
    const { labels, ofLeaves, clusters, count, commands } = this.cut;
    const ofLeaf = ofLeaves && unpack(ofLeaves, Int16Array);
    this.labels = labels ? unpack(labels, Int32Array) : this.leaves.map((leaf) => ofLeaf[leaf]);
    this.highlighted = null;
    const remark = labels ? "this result" : "a preview";
    this.find("count").textContent = `${count} cluster${count === 1 ? "" : "s"}, ${remark}`;
    this.find("commands").textContent = commands;
    this.find("list").replaceChildren(...clusters.map((cluster) => this.newLine(cluster)));
    this.draw();
  }

  newLine(cluster) {
    const [label, share, name] = cluster;
    const line = this.find("line").content.cloneNode(true);
    const [button, input] = [line.querySelector("button"), line.querySelector("input")];
    button.textContent = button.value = label;
    button.style.borderLeftColor = this.colorOf(label);
    button.addEventListener("click", () => {
      this.highlighted = this.highlighted === label ? null : label;
      this.draw();
    });
    line.querySelector("span").textContent = percent(share);
    input.value = name;
    input.ariaLabel = `Name of cluster ${label}`;
    input.addEventListener("input", () => (cluster[2] = input.value));
    return line;
  }

  // One column on both axes gives a strip for each cluster.
  showColumns() {
    const [x, y] = ["x", "y"].map((axis) => this.data.columns[this.find(axis).value]);
    [this.x, this.y] = [valuesOf(x), x === y ? null : valuesOf(y)];
    this.plot.xaxis.axis_label = new Bokeh.PlainText({ text: x.title });
    this.plot.yaxis.axis_label = new Bokeh.PlainText({ text: x === y ? "cluster" : y.title });
    this.draw();
    this.plot.reset.emit();
  }

  draw() {
    for (const button of this.find("list").querySelectorAll("button")) {
      button.ariaPressed = Number(button.value) === this.highlighted;
    }
    if (!this.x) return;
    const isLit = (row) => this.highlighted === null || this.labels[row] === this.highlighted;
    const depth = (row) => isLit(row) + (this.labels[row] >= 0);
    const rows = [...this.labels.keys()].sort((a, b) => depth(a) - depth(b));
    const strip = (row) => this.labels[row] + 0.7 * (((row * 0.618034) % 1) - 0.5);
    this.dots.glyph.size = Math.min(Math.max(300 / Math.sqrt(rows.length), 3), 8);
    this.source.data = {
      x: rows.map((row) => this.x[row]),
      y: rows.map((row) => (this.y ? this.y[row] : strip(row))),
      color: rows.map((row) => this.colorOf(this.labels[row])),
      alpha: rows.map((row) => (isLit(row) ? 0.8 : FADED)),
    };
  }

  // By the sizes, `daskclust name` notices names that were written for other clusters.
  saveNames() {
    const line = ([label, , name, size]) => `${label},${csvCell(name)},${size}\n`;
    const text = `cluster,name,size\n${this.cut.clusters.map(line).join("")}`;
    // Excel needs the mark to read UTF-8.
    download("NAMES.csv", /[^\0-\x7f]/.test(text) ? `\ufeff${text}` : text);
  }
}

Bokeh.logger.set_level("warn");
for (const root of document.querySelectorAll(".explorer")) {
  root.explorer = new Explorer(root);
}
