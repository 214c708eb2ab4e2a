// Package advisory matches packages against the user's local index of OSV records. It works offline.
//
// trust.Check applies it by itself, and trust.Audit refreshes it and matches every pin. To ask about one launch, start
// with [Load] and [Index.Match].
//
// Having no data is never taken for having no advisories: ask [Index.Covers]. A damaged index is an error, never an
// empty one. Only a withdrawal or a [Waiver] ends a malware record.
//
// A record is malware if its ID starts with `MAL-`, or it names the weakness CWE-506. Under `trust run`, a launch
// with no pin is resolved first, and runs from the tree that was checked, unless that has install scripts. If it
// cannot be resolved, it starts with a warning, unless some release of that very package is malware. Of a git
// repository, only the pinned dependencies are matched.
//
// # Sources
//
// A source is laid out like OSV's bucket. Where `modified_id.csv` and `ID.json` stand beside an archive, later
// refreshes fetch only the changed records. It is a folder outside the user's workspaces, an HTTPS URL, or HTTP on
// loopback. If none is given, it is the one in the user's settings, or else the one that answered last, or else OSV's
// public bucket. Each refresh and each new source is logged, and both are refused in a seal or sandbox.
//
//   - An ecosystem whose download fails, or holds one bad record, keeps its last good records and their age.
//   - A malware record ends only when a source marks it `withdrawn`. An empty or different source, or an older copy,
//     leaves it. A newer copy may correct its versions.
//
// # Waivers
//
// A waiver's digest is the package's content, so it holds for those bytes in any workspace. With no pin it is the
// request's, and holds in one workspace, or in all for one of the user's own servers. The digest of a workspace or an
// item waives what that has now, there alone.
package advisory
