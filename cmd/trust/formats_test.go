//go:build unix

package main

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestStoredHomes runs the scripts in testdata/formats. Each opens what a release wrote into a home folder.
func TestStoredHomes(t *testing.T) {
	params := withRegistries(t, "formats")
	params.Cmds["restore"] = restore
	testscript.Run(t, params)
}

// storedHome is where the fixtures' home folder was.
const storedHome = "/home/u"

var (
	storedRoot       = regexp.MustCompile(`"root":"([^"]*)"`)
	storedIdentity   = regexp.MustCompile(`"identity":"\d[^"]*"`)
	storedSuperseded = regexp.MustCompile(`"superseded":"[^"]*"`)
)

// restore FIXTURE copies a fixture into $HOME. A receipt is bound to its checkout's path and inode, and its older
// states lapse, so it is given this home's, and today's date. What is named by its hash, and the log, stay as they are.
func restore(ts *testscript.TestScript, _ bool, args []string) {
	fixture, home := filepath.Join(ts.Getenv("PROJECT"), "testdata", "formats", args[0]), ts.Getenv("HOME")
	for from, to := range map[string]string{"config": ".config", "state": ".local/state", "data": ".local/share", "home": ""} {
		ts.Check(os.CopyFS(filepath.Join(home, to), os.DirFS(filepath.Join(fixture, from))))
	}
	ts.Check(filepath.WalkDir(home, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || entry.Name() == "log.jsonl" || len(entry.Name()) > sha256.Size*2 {
			return err
		}
		return os.WriteFile(path, []byte(strings.ReplaceAll(ts.ReadFile(path), storedHome, home)), 0)
	}))
	key := func(root string) string { return fmt.Sprintf("%.16x", sha256.Sum256([]byte(root))) }
	state, scratch := filepath.Join(home, ".local", "state", "trust"), ts.MkAbs("scratch")
	receipts, err := filepath.Glob(filepath.Join(state, "receipts", "*", "receipt.json"))
	ts.Check(err)
	for _, path := range receipts {
		text := ts.ReadFile(path)
		root := storedRoot.FindStringSubmatch(text)[1]
		if storedIdentity.MatchString(text) {
			// An approval in a state folder of its own tells this checkout's identity.
			ts.Check(ts.Exec("sh", "-ec", `export XDG_STATE_HOME="$1" XDG_CONFIG_HOME="$1"; cd "$2"
				trust approve --agent codex --digest "$(trust check --agent codex --json | grep -o 'sha256:[0-9a-f]*' | head -1)"`,
				"sh", scratch, root))
			fresh := ts.ReadFile(filepath.Join(scratch, "trust", "receipts", key(root), "receipt.json"))
			text = storedIdentity.ReplaceAllLiteralString(text, storedIdentity.FindString(fresh))
		}
		text = storedSuperseded.ReplaceAllLiteralString(text, `"superseded":"`+time.Now().Format(time.RFC3339)+`"`)
		ts.Check(os.WriteFile(path, []byte(text), 0))
		for _, folder := range []string{"receipts", "tools"} {
			old := filepath.Join(state, folder, filepath.Base(filepath.Dir(path)))
			if err := os.Rename(old, filepath.Join(state, folder, key(root))); !os.IsNotExist(err) {
				ts.Check(err)
			}
		}
	}
}
