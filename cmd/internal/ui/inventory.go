package ui

import (
	"cmp"
	"fmt"
	"io"
	"net/url"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/trust"
)

// Inventory prints one line for each extension.
func Inventory(out io.Writer, extensions []trust.Extension) {
	if len(extensions) == 0 {
		fmt.Fprintln(out, "You have no extensions of your own, and no approved workspace has any.")
		return
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "AGENT\tSCOPE\tEXTENSION\tSTATUS\tPACKAGE\tVERSION\tPIN\tCONFINEMENT\tAGE\tADVISORIES")
	for _, e := range extensions {
		agents, scope, version := strings.Join(e.Agents, ","), e.Scope, e.Version
		if len(e.Agents) > 2 {
			agents = Count(len(e.Agents), "agent")
		}
		if e.Folder != "" {
			scope += " " + Path(e.Folder)
		}
		if hash := strings.TrimPrefix(version, "sha256:"); len(hash) >= 40 {
			version = strings.ToValidUTF8(hash[:12], "")
		}
		cells := []string{
			agents, scope, e.Kind + " " + e.Name, string(e.Status), cmp.Or(packageName(e.Package), e.URL), version, e.Pin,
			string(e.Confinement), age(e), e.Advisories,
		}
		for i, cell := range cells {
			cells[i] = strings.ReplaceAll(safetext.Line(cmp.Or(cell, "-")), "\t", " ")
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	_ = table.Flush()
}

// packageName is a package URL as people write it, without its version.
func packageName(purl string) string {
	name, _, _ := strings.Cut(strings.TrimPrefix(purl, "pkg:"), "?")
	name, _, _ = strings.Cut(name, "@")
	if plain, err := url.PathUnescape(name); err == nil {
		return plain
	}
	return name
}

func age(e trust.Extension) string {
	days := func(since time.Time) string { return fmt.Sprintf("%dd", max(0, int(time.Since(since).Hours()/24))) }
	switch {
	case !e.Published.IsZero():
		return days(e.Published)
	case !e.Installed.IsZero():
		return days(e.Installed) + " installed"
	case e.Package != "":
		return "unknown"
	}
	return ""
}
