// Shows the figures of the column that the pointer is on.
const tip = document.getElementById("tip");
addEventListener("pointermove", ({ target, clientX, clientY }) => {
  tip.textContent = target.dataset?.tip ?? "";
  tip.hidden = !tip.textContent;
  tip.style.left = `${Math.min(clientX + 14, innerWidth - tip.offsetWidth - 24)}px`;
  tip.style.top = `${Math.min(clientY + 14, innerHeight - tip.offsetHeight - 8)}px`;
});
