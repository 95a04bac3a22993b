// The caller's credential, and the little else that the browser keeps.

const KEY = "memcroft-credential";
const LINK = "memcroft-link";

// A pasted key stays in its tab. The token in the link of `memcroft console` serves every tab, and is
// worthless once that command ends.
export const credential = {
  get: () => sessionStorage.getItem(KEY) ?? localStorage.getItem(LINK),
  isPasted: () => sessionStorage.getItem(KEY) !== null,
  set: (key) => sessionStorage.setItem(KEY, key),
  dropLink: () => localStorage.removeItem(LINK),
  // The token comes in the fragment, which is never sent to a server.
  takeFromLink() {
    const token = new URLSearchParams(location.hash.slice(1)).get("token");
    if (!token) return false;
    sessionStorage.clear();
    localStorage.setItem(LINK, token);
    history.replaceState(null, "", "#");
    return true;
  },
};

// What someone types may be personal, so an address holds only a name for it, and signing out removes it.
export const typed = {
  get: (name) => JSON.parse(sessionStorage.getItem(`typed-${name}`)) ?? {},
  keep(fields) {
    const name = crypto.getRandomValues(new Uint32Array(1))[0].toString(36);
    sessionStorage.setItem(`typed-${name}`, JSON.stringify(fields));
    return name;
  },
};

export const forgetCaller = () => sessionStorage.clear();
