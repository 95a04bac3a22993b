// The caller's credential, and the little else that the browser keeps.

const KEY = "memcroft-credential";
const LINK = "memcroft-link";

// A pasted key stays in its tab. The token in the link of `memcroft console` serves every tab, and is
// worthless once that command ends.
export const credential = {
  get: () => sessionStorage.getItem(KEY) ?? localStorage.getItem(LINK),
  isPasted: () => sessionStorage.getItem(KEY) !== null,
  set: (key) => sessionStorage.setItem(KEY, key),
  drop: () => sessionStorage.removeItem(KEY),
  dropLink: () => localStorage.removeItem(LINK),
  // The token comes in the fragment, which is never sent to a server.
  takeFromLink() {
    const token = new URLSearchParams(location.hash.slice(1)).get("token");
    if (!token) return false;
    credential.drop();
    localStorage.setItem(LINK, token);
    history.replaceState(null, "", "#");
    return true;
  },
};

// Unsaved corrections, which stay in their tab until their author signs out.
export const drafts = {
  get: (name) => JSON.parse(sessionStorage.getItem(`draft-${name}`)),
  keep: (name, draft) => sessionStorage.setItem(`draft-${name}`, JSON.stringify(draft)),
  drop: (name) => sessionStorage.removeItem(`draft-${name}`),
};

export const forgetCaller = () => sessionStorage.clear();
