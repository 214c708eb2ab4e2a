// Package allowlist applies the signed allowlists that a user or a machine follows. It works offline.
//
// trust.Check applies them by itself. To ask about one package or URL, start with [Load], [Ask] and
// [Lists.Judge]. To follow a list and keep it fresh, use package fetch; to publish one, package publish.
//
// No list can lift what another denies. What cannot be told apart from a denied thing is denied, and only what
// surely matches an allow entry is listed. A list whose stored copy is missing or altered is an error, never
// an empty list.
//
// A list is a TOML file, signed by a Sigstore bundle in FILE.sigstore.json:
//
//	schema = 2
//	name = "acme"
//	serial = 43                      # rises with every change
//	expires = 2027-03-01T00:00:00Z
//	mode = "enforce"                 # or "advise", or "audit"
//
//	[[allow]]
//	package = "pkg:npm/%40acme/docs" # or url, digest or setting
//	versions = "^2.4"
//
//	[[deny]]
//	package = "pkg:npm/old"
//	reason = "SEC-114"
//
// docs/allowlists.md has every key. The exact rules follow.
//
// # Keys
//
// The file is UTF-8, with or without a byte order mark or CRLF. A subscription takes only lists of its name. An
// expiry is a time with its zone, or a date, which means 00:00 UTC.
//
//   - Denies apply to every item, whatever `covers` says.
//   - `max_age` is a Go duration. It stops covered items from starting, and what runs goes on.
//   - An approval that lacks what `require` names needs review again. A remote server needs neither, and a plugin
//     cannot be confined.
//   - Once one of `next_keys` has signed a list, they replace the signer before them.
//   - In `except`, no `groups` means all machines, and no `until` means for good. Under `enforce`, the item must
//     still be listed.
//   - A path in `grants` is relative to the workspace, starts with `~/`, or is absolute. Such an entry pre-approves
//     nothing unconfined.
//   - Adding a list again keeps the machine's groups, unless others are named.
//
// # What a deny binds
//
//   - A workspace's item is held to the whole list, in every decision.
//   - Under `trust run`, the user's own servers, and those that an argument adds, are held to the whole list. Only an
//     approval of the user's extensions can meet `require`. A server that is switched off counts too, since not
//     every agent heeds that, and a project can switch it on.
//   - So are the plugin packages that the user's config names. Until the user's extensions have a receipt, only denies
//     bind marketplaces, installed plugins and the servers in them.
//   - The agent does not start until those are removed, though `AGENT mcp remove` and its like still run.
//   - Under `trust run`, denies bind a flag that equals a setting, such as `--permission-mode` or `-c`. The settings
//     in the user's own files are not judged.
//   - Under `trust run`, denies bind a launch or install that the model types, through a shim for each launcher on
//     PATH. A launcher named by its path, or called by another launcher's script, passes no shim.
//   - With an installed hook, the denies of a package bind its launch on the model's command line, however the agent
//     was started.
//
// A new deny ends a running agent or server with exit 3, and kills what does not stop.
//
// Where a list denies packages, a launch with no pin could bring one in as a dependency. `trust run` resolves its
// tree first, and the shim runs that very tree, without install scripts. It refuses a launch that it cannot resolve,
// such as one with `--registry`, or under a project's own registry setting. A resolved tree is reused for ten
// minutes, and for longer offline. A plugin's tree is checked, but the agent fetches it again itself. An install's
// dependencies are not checked. `check` and `diff` use no network, so they name each tree that they could not check.
//
// # Packages
//
//   - `pkg:npm/%40acme/docs`, or `pkg:npm/@acme/docs`, covers `npx` and its kin, plugins, and aliases such as
//     `x@npm:@acme/docs`.
//   - `pkg:pypi/acme-docs` covers `uvx` and `pipx run`, in any case, with `-`, `_` and `.` alike, and with any
//     extras.
//   - `pkg:golang/example.com/docs` covers `go run` of every package below the path.
//   - `pkg:docker/acme/docs`, `pkg:docker/registry.example.com/docs` and
//     `pkg:oci/docs?repository_url=registry.example.com/docs` cover `docker run` and its kin, with each spelling of
//     Docker's default registry and of `library/`.
//   - `pkg:github/acme/docs` (also `gitlab` and `bitbucket`) and `pkg:git/git.example.com/docs` cover git URLs and
//     marketplaces, with any scheme, user, port and `.git`.
//
// A name that ends in `/*` covers everything below it, as in `pkg:npm/%40acme/*`. A deny ignores letter case. An
// allow respects it for npm and Go, where case makes another package.
//
// A deny also covers every dependency in a pin, `--with` and `-p` packages, launches in the scripts that an item
// runs, and packages that it installs by name (`npm install`, `pip install`, a config folder's `package.json`). If a
// launch is not understood, each word of its command is tried as a package. A deny with no version also covers
// running the package out of `node_modules`.
//
// # Versions
//
// An entry names all versions, one version (`pkg:npm/docs@2.4.1`, an image's `@sha256:...`, a full commit), or a
// range in `versions`. Ranges are those of Masterminds/semver, which are close to npm's: `>=2.4.0 <3`, `^1.2 ||
// 2.0.1`, `1.2.x`.
//
// An exact or pinned version matches a range that it lies in. A prerelease matches a deny if it sorts into the range,
// and an allow only if the range itself names a prerelease. A version that is unresolved or not semantic matches
// every deny with a range, and no allow with one.
//
// `trust review` and `trust lock` resolve versions. Python's `1.2` and `2024.01.5` count as `1.2.0` and `2024.1.5`.
// These are not semantic: other Python versions (`1.0rc1`, `1.0.post1`, `1.2.3.4`), Go pseudo-versions, commits, and
// image tags other than `1.2.3` or `v1.2.3`. Name one of those after `@`. Python versions there are compared as PEP
// 440 does. Tags can move, so deny an image by its digest too.
//
// # Publishers
//
// `publisher` narrows a package entry to a signer that provenance verified on this machine. A repository's own claim
// never counts. With no verified publisher, a deny matches and an allow does not.
//
// `issuer` must be equal. `identity` is the signer's identity with or without its `@refs/...`, its source repository,
// or a prefix of either that ends in `/`. A build that only calls one of your reusable workflows is not yours. For an
// image signed with a key, write `identity = "key:sha256:HEX"`, as the review shows it, and no issuer.
//
// # URLs
//
// A URL matches by origin and whole path segments: `/v1` covers `/v1/sse`, not `/v10`. Hosts are compared without
// case, a final dot or a default port, and IP addresses by value. Write other scripts in punycode.
//
//   - A deny also ignores the scheme and the path's case, and sees through `user@`, backslashes, `..`, `//`,
//     `;parameters` and percent-encoding. It covers URLs in arguments and settings too, as in `npx mcp-remote URL`. A
//     server whose host is a variable or is not ASCII matches every URL deny.
//   - An allow needs the same scheme, no user name, no variable before the query, and a path that is inside the
//     entry's however a server reads it.
//
// A deny of a URL cannot stop another name for the same server, or a redirect. Only `enforce` can.
//
// # Digests and settings
//
// `digest = "sha256:..."` is an item's digest, as `trust check --json` prints it. It covers the item and the scripts
// that it runs. It can differ with the folder that an agent starts in, so `init --from` adds digests that hold in the
// repository's other folders. A deny can also name the SHA-256 of such a script, an image's or a wheel's digest, an
// npm `sha512-...` integrity value, or a Go `h1:` hash. Deny an npm release by its version too, since a `trust.lock`
// may name it by another kind of hash.
//
// `setting = "AGENT:KEY"` takes the agent's name as in `--agent`, and a dotted key. With no `value`, a deny matches
// any value. It covers all keys below its own, each element of a list, and the same key in a profile, agent or mode
// (but not another key with the same effect), and ignores case. An allow needs the exact key and value, and matters
// only with `preapprove`.
//
// # What enforce takes as listed
//
// An item is listed if an allow has its digest, or if it is nothing but listed packages or a listed URL. So these
// need a digest: a local script, a shell line that does more than launch, a launcher given by path, the project's own
// copy of a package, `--registry` and like options, a program that is not named after its package (`npx -p docs sh`),
// `--entrypoint`, a container engine's own options (`docker --config`), an entry that sets `PATH`, `NODE_OPTIONS`,
// `npm_config_*`, `DOCKER_HOST`, a proxy, a certificate authority or the like, a plugin that is switched on by name,
// and a config file that cannot be parsed.
//
// Dependencies need not be listed. Arguments are not restricted, a container's mounts among them: the review still
// shows them. A listed launch also stays listed when the repository's `.npmrc`, `node_modules` or project-wide
// variables could redirect it. Those need review, and an enforced pin ignores the files.
//
// # Pre-approval
//
// `preapprove = true` skips the review of an item, if all of these hold:
//
//   - The list has not expired, and does not only audit.
//   - The launch itself names an exact version, commit or image digest.
//   - Its arguments are exactly `args`, and the variables that it sets or reads are exactly `env`.
//   - It has no further settings (`cwd`, `alwaysAllow`, a volume...), and names no file of the repository.
//   - The repository has no launcher files, such as `.npmrc` or `node_modules`.
//   - None of the user's own servers or permission rules uses the server's name.
//   - The user has not declined it, and it does not replace an approved hook or rule.
//
// An entry with a digest vouches for the arguments, variables, further settings and files by itself. `explain --dir`
// says which condition failed.
//
// A pre-approval is not stored in a receipt, so it ends when the list withdraws it. It vouches for no dependency
// tree: a pin for it in `trust.lock` still needs review.
//
// # Subscriptions
//
// A list at a path or an HTTPS URL has its signature at the same name plus `.sigstore.json`. HTTPS uses ETags, the
// system's certificates and HTTPS_PROXY, and no credentials. An OCI artifact holds its signature, and is fetched with
// the user's Docker credentials. A keyless signature needs its transparency log entry, and its identity must equal
// the subscription's. Signatures are interchangeable with those of cosign 2.6 (`--new-bundle-format`) and 3.0.
//
// `trust run` and `trust exec` sync a list after its refresh period, before they start and while they run. If the
// source is away they ask again within a minute, and on Linux as soon as the network changes.
//
// A list is refused if it is altered, unsigned, wrongly signed, oversized, malformed or expired, has a newer schema,
// another name or a lower serial, or differs under the same serial. The last good list then stays, and every
// decision, `trust allowlist list` and `trust doctor` say why.
//
// A user's subscriptions are in `$XDG_CONFIG_HOME/trust/allowlists/`, and their caches in
// `$XDG_STATE_HOME/trust/allowlists/`. The system's are both in `/etc/trust/allowlists/`, or
// `%ProgramData%\trust\allowlists` on Windows. They must belong to the owner of `/etc` and be writable by nobody
// else, which on Windows the administrator must arrange. When a user who cannot write there syncs, the newer list is
// kept in that user's state, where it can only add denials. Nor can a user add a group.
package allowlist
