// Leads a browser that is signed in from a plain address, or from another browser's, to the same under its own key.

const root = localStorage.getItem("root");
if (root && location.pathname.startsWith(`${root}/`)) {
  // It is no longer good.
  localStorage.removeItem("root");
} else if (root) {
  const path = location.pathname.replace(/^\/b\/[^/]*/, "") + location.search + location.hash;
  location.replace(root + (location.pathname === "/sign-in" ? "/" : path));
}
