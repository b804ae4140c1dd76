// What all the figures share: drawing in SVG, dragging, and fitting into the page around the figure.

const byId = (id) => document.getElementById(id);
const numberIn = (id) => Number(byId(id).value);
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const dot = (a, b) => sum(a.map((_, i) => a[i] * b[i]));
const fixed = (x, digits = 2) => Number(x.toFixed(digits)).toFixed(digits).replace("-", "−");

// Add a child of the same kind as its parent, HTML or SVG. Its text is never read as HTML.
function add(parent, tag, attributes = {}, text = "") {
  const child = document.createElementNS(parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) child.setAttribute(name, value);
  child.textContent = text;
  return parent.appendChild(child);
}

// Clear an <svg>, and give functions that draw in it, in the plot's own coordinates.
// One unit of the SVG is one pixel, so text keeps its size on a narrow screen.
function plot(svg, [left, right], [bottom, top], heightOverWidth) {
  const width = svg.getBoundingClientRect().width, height = Math.max(200, width * heightOverWidth);
  const x = (u) => ((u - left) / (right - left)) * width;
  const y = (v) => ((top - v) / (top - bottom)) * height;
  svg.replaceChildren();
  svg.style.height = `${height}px`;
  svg.fromPixels = (i, j) => [left + (i / width) * (right - left), top - (j / height) * (top - bottom)];
  return {
    svg,
    line(points, colour, thickness = 1, dashes = "none") {
      const pixels = points.map(([u, v]) => `${x(u).toFixed(1)},${y(v).toFixed(1)}`).join(" ");
      const stroke = { stroke: "currentColor", "stroke-width": thickness, "stroke-dasharray": dashes };
      add(svg, "polyline", { points: pixels, class: colour, fill: "none", "stroke-linejoin": "round", ...stroke });
    },
    point([u, v], colour, r = 4) {
      add(svg, "circle", { cx: x(u), cy: y(v), r, class: colour, fill: "currentColor" });
    },
    // dx and dy move the text, in pixels. It stays inside the plot.
    label([u, v], text, colour, dx = 0, dy = 0) {
      const place = { y: Math.min(Math.max(y(v) + dy + 4, 12), height - 3), "text-anchor": "middle" };
      const label = add(svg, "text", { class: colour, ...place }, text);
      const half = label.getComputedTextLength() / 2 + 2;
      label.setAttribute("x", Math.min(Math.max(x(u) + dx, half), width - half));
      return label;
    },
  };
}

// Let a mouse or a finger in the plot move two sliders. A keyboard moves the sliders themselves.
function dragToSet(svg, sliders, draw) {
  function move(event) {
    const box = svg.getBoundingClientRect();
    const place = svg.fromPixels(event.clientX - box.left, event.clientY - box.top);
    sliders.forEach((id, i) => (byId(id).value = place[i]));
    draw();
  }
  svg.addEventListener("pointerdown", (event) => {
    svg.setPointerCapture(event.pointerId);
    move(event);
  });
  svg.addEventListener("pointermove", (event) => svg.hasPointerCapture(event.pointerId) && move(event));
}

// Draw now, and again when a control or the width changes.
function start(draw) {
  if (frameElement) document.documentElement.style.overflow = "hidden"; // the frame will be as high as the figure
  draw();
  addEventListener("input", draw);
  addEventListener("resize", draw);
  // After Back, a browser puts the reader's settings into the controls again, with no input event.
  addEventListener("pageshow", () => setTimeout(draw));
  if (frameElement) fitInto(frameElement);
}

function fitInto(frame) {
  if (frame.nextElementSibling) frame.nextElementSibling.style.display = "none"; // the advice for pages without scripts
  const setHeight = () => (frame.style.height = `${Math.ceil(document.body.getBoundingClientRect().height)}px`);
  new ResizeObserver(setHeight).observe(document.body);
  setHeight();

  // Light text around the figure means a dark theme. Pages give no common signal when their theme changes.
  function followTheme() {
    const [red, green, blue] = parent.getComputedStyle(frame).color.match(/[\d.]+/g) ?? [];
    document.documentElement.classList.toggle("dark", sum([red, green, blue].map(Number)) > 3 * 128);
  }
  followTheme();
  setInterval(followTheme, 500);
}
