package main

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/trustgate/trustgate/internal/allowlist"
	"github.com/trustgate/trustgate/internal/allowlist/listfile"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/trust"
)

func (c listCommand) init(args []string) error {
	path := args[0]
	expires, err := parseExpiry(cmp.Or(c.Expires, "90d"))
	if err != nil {
		return err
	}
	draft := &listfile.Draft{Name: c.Name, Mode: c.Mode, Contact: c.Contact, Expires: expires}
	for _, dir := range c.From {
		if err := c.draftFrom(draft, dir); err != nil {
			return err
		}
	}
	data := draft.Bytes()
	list, err := listfile.Parse(path, data)
	if err != nil {
		return fault.New(fault.Usage, "%w", errors.Unwrap(err))
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return fault.New(fault.Usage, "%s exists; edit it, or name another file", path)
	} else if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Close()); err != nil {
		_ = os.Remove(path)
		return err
	}
	return c.report(listResult{Header: list.Header, Path: path}, "wrote %s to %s; edit it, then run `trust allowlist sign`", list.Header, path)
}

func (c listCommand) draftFrom(draft *listfile.Draft, dir string) error {
	seen := map[string][]allowlist.Subject{}
	ctx := allowlist.WithObserver(c.ctx, func(id string, subject allowlist.Subject, _ allowlist.Verdict) {
		seen[id] = append(seen[id], subject)
	})
	report, err := trust.Check(ctx, dir, trust.Options{})
	if err != nil {
		return err
	}
	for id, subjects := range seen {
		for _, subject := range subjects {
			draft.Add(filepath.Base(report.Root)+": "+id, subject)
		}
	}
	return nil
}
