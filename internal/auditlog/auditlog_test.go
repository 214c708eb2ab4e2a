package auditlog

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/trustgate/trustgate/internal/dev/testtool"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/userdir"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func verified(dirs userdir.Dirs) (entries []Entry, _ error) {
	for entry, err := range Read(dirs, true) {
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

func smallFiles(t *testing.T, kept int) {
	size, count := maxFileBytes, maxOldFiles
	maxFileBytes, maxOldFiles = 1000, kept
	t.Cleanup(func() { maxFileBytes, maxOldFiles = size, count })
}

func TestRotationKeepsTheChain(t *testing.T) {
	smallFiles(t, 4)
	dirs := userdir.Below(t.TempDir())
	for i := range 30 {
		check(t, Append(dirs, Entry{Event: "launch", Detail: fmt.Sprint(i)}))
		if _, err := verified(dirs); err != nil {
			t.Fatalf("after %d entries: %v", i+1, err)
		}
	}
	entries, _ := verified(dirs)
	files, err := oldFiles(dirs)
	if check(t, err); len(files) != 4 || entries[0].Seq == 1 || entries[len(entries)-1].Detail != "29" {
		t.Fatalf("%d old files hold %+v", len(files), entries)
	}
	for _, file := range files {
		check(t, os.Rename(file.path, file.path+".aside"))
		if _, err := verified(dirs); !errors.Is(err, fault.Verification) {
			t.Errorf("without %s: %v", file.path, err)
		}
		check(t, os.Rename(file.path+".aside", file.path))
	}
	// This is what a crash leaves between the rename and the first new line.
	check(t, os.Rename(Path(dirs), strings.Replace(Path(dirs), "log.jsonl", fmt.Sprintf(oldFileName, 99), 1)))
	check(t, Append(dirs, Entry{Event: "launch"}))
	_, err = verified(dirs)
	check(t, err)
}

func TestReadingDuringRotation(t *testing.T) {
	smallFiles(t, 100)
	dirs := userdir.Below(t.TempDir())
	var writers sync.WaitGroup
	defer writers.Wait()
	for range 2 {
		writers.Go(func() {
			for range 20 {
				if err := Append(dirs, Entry{Event: "launch"}); err != nil {
					t.Error(err)
				}
			}
		})
	}
	for range 40 {
		_, err := verified(dirs)
		check(t, err)
	}
}

func TestRepeatsAreCounted(t *testing.T) {
	dirs := userdir.Below(t.TempDir())
	for range 10 {
		check(t, AppendFolded(dirs, Entry{Event: "block", Detail: "a", Items: []string{"x"}}))
		check(t, AppendFolded(dirs, Entry{Event: "block", Detail: "b", Items: []string{}}))
	}
	check(t, Append(dirs, Entry{Event: "approve"}))
	check(t, AppendFolded(dirs, Entry{Event: "block", Detail: "b"}))
	entries, err := verified(dirs)
	check(t, err)
	var got []string
	for _, entry := range entries {
		got = append(got, fmt.Sprint(entry.Event, entry.Detail, entry.Repeats))
		if entry.Host == "" || entry.User == "" {
			t.Errorf("%+v does not say where it happened", entry)
		}
	}
	if want := []string{"blocka0", "blockb0", "blocka9", "blockb9", "approve0", "blockb0"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAFailedChangeIsNotLogged(t *testing.T) {
	dirs := userdir.Below(t.TempDir())
	check(t, Append(dirs, Entry{Event: "launch"}))
	if err := CommitLocked(dirs, Entry{Event: "lost"}, func() error { return os.ErrPermission }); !errors.Is(err, os.ErrPermission) {
		t.Fatal(err)
	}
	check(t, CommitLocked(dirs, Entry{Event: "approve"}, func() error { return nil }))
	if entries, err := verified(dirs); err != nil || len(entries) != 2 || entries[1].Event != "approve" {
		t.Errorf("got %+v, %v", entries, err)
	}
}

func TestTheLargestEntryCanBeRead(t *testing.T) {
	dirs, text := userdir.Below(t.TempDir()), strings.Repeat("<", 2*maxTextBytes)
	many := slices.Repeat([]string{text}, 200)
	check(t, Append(dirs, Entry{Event: "launch", Detail: text, Items: many, Dependencies: many}, Entry{Event: "launch"}))
	if entries, err := verified(dirs); err != nil || len(entries) != 2 {
		t.Errorf("got %d entries, %v", len(entries), err)
	}
}

func TestRotatedFormatVersion1(t *testing.T) {
	dirs := userdir.Below(t.TempDir())
	check(t, os.CopyFS(dirs.State(), os.DirFS(filepath.Join(testtool.Root(t), "testdata", "formats", "log-rotated-v1"))))
	check(t, Append(dirs, Entry{Event: "approve"}))
	entries, err := verified(dirs)
	if err != nil || len(entries) != 5 || entries[0].List != "acme" || entries[0].Host != "laptop" || entries[3].Repeats != 4 {
		t.Errorf("got %+v, %v", entries, err)
	}
}
