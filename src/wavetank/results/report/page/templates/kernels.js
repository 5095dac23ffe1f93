// Shows the kernel that the address names, and ties its source lines to its instructions.

const rows = [...document.querySelectorAll("#kernels tbody tr")];

function show() {
  const named = /^#kernel-\d+$/.test(location.hash) && document.querySelector(location.hash);
  const article = named || document.querySelector("article");
  if (!article) return;
  for (const each of document.querySelectorAll("article")) each.hidden = each !== article;
  for (const row of rows) row.classList.toggle("chosen", row.querySelector("a").hash === `#${article.id}`);
  const code = article.querySelector(".code");
  const blamed = code?.querySelector(`tr[data-line="${code.dataset.blamed}"]`);
  if (blamed) mark(blamed, null);
  if (named) article.querySelector(".verdict").scrollIntoView({ block: "nearest" });
}

// Marks a row and all others of its line. Each pane but the one that was clicked goes to them.
function mark(row, clicked) {
  const code = row.closest(".code");
  for (const each of code.querySelectorAll(".marked")) each.classList.remove("marked");
  row.classList.add("marked");
  code.querySelector(".details").textContent = row.title;
  for (const pane of code.querySelectorAll(".pane")) {
    const own = [...pane.querySelectorAll(`tr[data-line="${row.dataset.line}"]`)];
    for (const each of own) each.classList.add("marked");
    if (own.length && pane !== clicked) {
      const costliest = own.reduce((best, each) => (bar(each) > bar(best) ? each : best));
      pane.scrollTop = costliest.offsetTop - pane.clientHeight / 2;
    }
  }
}

function bar(row) {
  return [...row.querySelectorAll("i")].reduce((sum, it) => sum + parseFloat(it.style.width), 0);
}

document.addEventListener("click", ({ target }) => {
  const line = target.closest(".pane tr[title]");
  if (line) mark(line, line.closest(".pane"));
  const kernel = target.closest("#kernels tbody tr");
  if (kernel) location.hash = kernel.querySelector("a").hash;
});

document.querySelector("#kernels input")?.addEventListener("input", ({ target }) => {
  const wanted = target.value.toLowerCase();
  for (const row of rows) row.hidden = !row.textContent.toLowerCase().includes(wanted);
});

addEventListener("hashchange", show);
show();
