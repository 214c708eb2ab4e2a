package main

import (
	"cmp"
	"path/filepath"

	"github.com/trustgate/trustgate/cmd/internal/listcli"
	"github.com/trustgate/trustgate/trust"
	"github.com/trustgate/trustgate/verify/allowlist/publish"
)

func (c listCommand) init(args []string) error {
	path := args[0]
	expires, err := listcli.ParseMoment("--expires", cmp.Or(c.Expires, "90d"), listcli.Future)
	if err != nil {
		return err
	}

	draft := &publish.Draft{Name: c.Name, Mode: c.Mode, Contact: c.Contact, Expires: expires}
	for _, dir := range c.From {
		nested, err := trust.StartFolders(c.ctx, dir, trust.Options{})
		if err != nil {
			return err
		}
		for _, start := range append([]string{dir}, nested...) {
			if err := c.draftFrom(draft, start); err != nil {
				return err
			}
		}
	}
	header, err := draft.Create(path)
	if err != nil {
		return err
	}
	return c.report(listResult{Header: header, Path: path}, "wrote %s to %s; edit it, then run `trust allowlist sign`", header, path)
}

func (c listCommand) draftFrom(draft *publish.Draft, start string) error {
	report, err := trust.Check(c.ctx, start, trust.Options{})
	if err != nil {
		return err
	}
	items, err := report.Explain()
	for _, item := range items {
		for _, subject := range item.Subjects {
			draft.Add(filepath.Base(report.Root)+": "+item.ID, subject)
		}
	}
	return err
}
