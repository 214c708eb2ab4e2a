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
		items, err := trust.ExplainAll(c.ctx, dir, trust.Options{})
		if err != nil {
			return err
		}
		for _, item := range items {
			for _, subject := range item.Subjects {
				draft.Add(filepath.Base(item.Root)+": "+item.ID, subject)
			}
		}
	}
	header, err := draft.Create(path)
	if err != nil {
		return err
	}
	return c.report(listResult{Header: header, Path: path}, "wrote %s to %s; edit it, then run `trust allowlist sign`", header, path)
}
