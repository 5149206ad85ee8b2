// Making elements. Text only ever goes in as text.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child || child === 0));
  return made;
}

export function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/** Show a dialog. Resolves to the value of the button that closed it, which is empty if it was cancelled. */
export function ask(dialog) {
  dialog.returnValue = "";
  dialog.querySelector("[data-cancel]")?.addEventListener("click", () => dialog.close(), { once: true });
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue), { once: true }));
}
