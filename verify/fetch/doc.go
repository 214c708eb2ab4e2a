// Package fetch is the part of verification that needs the network: it resolves launches to pins, checks
// who published them, and installs them into the store.
//
// Start with [Client], which you hand to trust.Lock, Report.Resolve or Report.Install. It drives the user's own
// npm, uv, go and git in a private folder, with install scripts off, so registries and credentials come from the
// user's settings and never from a workspace. Resolving runs none of a package's code.
//
// # Registries
//
// If the project's npm, pnpm, yarn or bun settings, or variables that it sets, ask for another registry or index, the
// same name may be another package there. Such a launch is not pinned, and a pin that the user already has, or that
// trust.lock offers, does not start. The same holds for a registry that only the user's pnpm, yarn, bun or pip
// settings name.
//
// # What is contacted
//
// Resolving contacts the user's registries, and the hosts of the git URLs, images and Go modules that the repository
// names, even denied ones. They get the credentials that the user's git, ssh and Docker settings hold for them, and
// only ssh may prompt. An npm package can name an archive on any host: npm 11.19 fetches one only after a line that
// says so, and npm 10 without it. `go` may fetch a toolchain, as GOTOOLCHAIN allows.
//
// A source that is silent for 4 seconds counts as offline, except git over ssh. That test knows the proxy variables
// and npm's and git's proxy settings. Behind any other proxy, use `trust lock`. `trust approve` never uses the
// network: it takes the pins of trust.lock, or those that the last review of that digest showed.
//
// # The cool-down
//
// A request with no exact version takes the newest release that is old enough, and so do its dependencies. An exact
// version, commit or image that is younger, or a package with no older release, is pinned with a warning. A missing
// date is shown as unknown, and npm lets an undated dependency pass unmarked.
//
// # Installing
//
// A Python package from git is built once it is approved, with pinned build tools and a scrubbed environment. Like
// `uvx`, an install picks a later Python if a package needs one.
//
// # Provenance
//
// Pinning checks who published a package, as do the review of a pin in trust.lock and `trust verify --provenance`:
//
//   - npm: the registry's signature, against the keys that the user's registry serves, and its Sigstore attestations.
//   - Python: the PEP 740 attestations of every pinned wheel.
//   - Images: signatures of cosign 2 and 3, keyless or by a `*.pub` in `publisher-keys/`.
//
// The review then says one of these:
//
//   - `built by`: verified. The pin records the publisher.
//   - `signed by the registry`: the registry vouches for the content, and names no publisher.
//   - `no provenance offered`: there is nothing to check.
//   - `provenance not checked`: it could not be fetched, or its key is unknown. The cause follows.
//   - `PUBLISHER CHANGED`, `PUBLISHER LOST`: the approved pin had a verified publisher, and this one has
//     another, or none.
//
// Keyless signatures are checked against the user's or the system's `trusted_root.json`, or else the public Sigstore
// root, which is fetched by TUF.
package fetch
