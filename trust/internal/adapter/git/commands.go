package git

import (
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/trustgate/trustgate/internal/wordlist"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/parse"
)

func (v variable) item() adapter.Item {
	section, subsection, name := split(v.Name)
	key := slices.DeleteFunc([]string{section, strings.ToValidUTF8(subsection, "\ufffd"), name}, func(part string) bool { return part == "" })
	item := adapter.Item{Kind: adapter.Code, Key: key, Line: v.Line, Title: "git's " + adapter.KeyName(key), Value: parse.NewString(v.Value),
		Summary: "is set to " + adapter.Brief(v.Value)}
	if !utf8.ValidString(v.Value) {
		item.Value = parse.NewString(strconv.QuoteToASCII(v.Value))
	}
	return item
}

// judge adds a variable if it makes git run something that is not among the user's everyday tools.
func (r *repository) judge(v variable) {
	if v.Name == "core.hookspath" {
		r.hooksPath(v)
		return
	}
	line, runs := command(v.GitVariable)
	if !runs || v.Value == "" {
		return
	}
	item, follower := v.item(), r.follow(v.file)
	if line != "" {
		item.Command, item.Summary = []string{"sh", "-c", line}, "runs "+adapter.Brief(line)
		follower.Shell(line)
	}
	follower.Mentions(v.Value)
	r.Add(v.file, item.Reaches(follower))
}

// command reports whether a variable makes git run something, and gives the command line where it is one.
func command(v parse.GitVariable) (line string, runs bool) {
	section, subsection, name := split(v.Name)
	value, words := v.Value, strings.Fields(v.Value)
	shell, isShell := strings.CutPrefix(value, "!")
	switch key := section + "." + name; {
	case key == "core.fsmonitor" || section == "pager":
		return value, !isBoolean(value) && (section != "pager" || !isViewer(value))
	case wordlist.In(key, "core.pager core.editor sequence.editor interactive.difffilter"):
		return value, !isViewer(value)
	case section == "filter" && wordlist.In(name, "clean smudge process"):
		return value, !isLFS(value)
	case key == "core.sshcommand":
		return value, !isPlainSSH(value)
	case key == "gpg.program":
		return value, !wordlist.In(value, "gpg gpg2 gpgsm ssh-keygen /usr/bin/gpg /usr/local/bin/gpg /opt/homebrew/bin/gpg")
	case key == "credential.helper":
		if !isShell && !path.IsAbs(value) {
			shell = "git credential-" + value
		}
		return shell, !isKnownHelper(value)
	case section == "alias":
		if !isShell {
			shell = "git " + value
		}
		return shell, isShell || !isPlainAlias(words)
	case key == "submodule.update":
		return shell, isShell
	case wordlist.In(key, "remote.url remote.pushurl submodule.url branch.remote branch.pushremote remote.pushdefault"):
		line, runs = strings.CutPrefix(value, "ext::")
		return line, runs
	case section == "url":
		// The address in the section's name replaces the start of another, so it need only begin one.
		return "", strings.HasPrefix(subsection, "ext::") || strings.HasPrefix("ext::", subsection)
	case key == "protocol.allow":
		return "", (subsection == "" || subsection == "ext") && !strings.EqualFold(value, "never")
	case key == "sendemail.smtpserver":
		return value, strings.ContainsAny(value, `/\`)
	case wordlist.In(key, "init.templatedir remote.vcs"):
		return "", true
	case section == "lfs" && subsection != "":
		return value, wordlist.In(name, "path args clean smudge")
	case wordlist.In(key, `core.askpass core.gitproxy diff.external diff.textconv merge.driver remote.uploadpack remote.receivepack imap.tunnel
		instaweb.httpd instaweb.browser difftool.path mergetool.path browser.path man.path`):
		return value, key != "merge.driver" || value != "true"
	}
	// The rest of git's keys for commands, and those of its extensions, are named alike.
	return value, !isBoolean(value) && slices.ContainsFunc([]string{"cmd", "command", "program", "hook"}, func(ending string) bool { return strings.HasSuffix(name, ending) })
}

func isBoolean(value string) bool {
	return wordlist.In(strings.ToLower(value), "true false yes no on off 0 1")
}

// plainWords splits a command in which a shell would act on nothing. It returns nil for any other.
func plainWords(line string) []string {
	if strings.Trim(line, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789 _-=%~/.,@") != "" {
		return nil
	}
	return strings.Fields(line)
}

// isLFS takes the lines that Git LFS installs, now or in earlier versions.
func isLFS(line string) bool {
	words := plainWords(strings.Replace(line, "git lfs ", "git-lfs ", 1))
	return len(words) >= 2 && words[0] == "git-lfs" && wordlist.In(words[1], "clean smudge filter-process") && allOf(words[2:], "--skip -- %f")
}

func allOf(words []string, list string) bool {
	return !slices.ContainsFunc(words, func(word string) bool { return !wordlist.In(word, list) })
}

// isViewer takes a common editor or pager from the user's PATH, with options that load nothing.
func isViewer(line string) bool {
	words := plainWords(line)
	switch {
	case len(words) == 0:
		return false
	case words[0] == "less":
		return allOf(words[1:], "-R -F -X -S -FRX -FRSX -RFX -FX")
	case wordlist.In(words[0], "code cursor subl zed nano emacs delta"):
		return allOf(words[1:], "--wait -w -nw --color-only")
	}
	return len(words) == 1 && wordlist.In(words[0], "vi vim nvim micro hx notepad more cat bat true")
}

// isPlainSSH takes ssh with a choice of key, as people with several accounts set it.
func isPlainSSH(line string) bool {
	words := plainWords(line)
	if len(words)%2 == 0 || words[0] != "ssh" {
		return false
	}
	for pair := range slices.Chunk(words[1:], 2) {
		if option := pair[0] + pair[1]; pair[0] != "-i" && !wordlist.In(option, "-oIdentitiesOnly=yes -F/dev/null") {
			return false
		}
	}
	return true
}

// isKnownHelper takes the credential stores that come with git, the system or the GitHub command.
func isKnownHelper(line string) bool {
	if program, ok := strings.CutSuffix(line, " auth git-credential"); ok {
		return wordlist.In(program, "!gh !/usr/bin/gh !/usr/local/bin/gh !/opt/homebrew/bin/gh !glab")
	}
	if seconds, ok := strings.CutPrefix(line, "cache --timeout"); ok {
		return strings.Trim(seconds, "= 0123456789") == ""
	}
	return wordlist.In(line, "cache store osxkeychain wincred libsecret manager manager-core")
}

// isPlainAlias takes a short name for one of git's own commands, unless an option hands that a program.
// An alias cannot replace such a command, and runs only when its name is typed.
func isPlainAlias(words []string) bool {
	const commands = `add blame branch checkout cherry-pick clean commit config describe diff fetch log ls-files merge pull push rebase reflog
		remote reset restore rev-parse revert shortlog show stash status switch tag worktree`
	if len(words) == 0 || !wordlist.In(words[0], commands) || words[0] == "config" && len(words) > 1 && !allOf(words[1:], "-l --list") {
		return false
	}
	return !slices.ContainsFunc(words[1:], func(word string) bool {
		// Git takes any unambiguous start of a long option, and short ones run together.
		option, _, _ := strings.Cut(strings.NewReplacer(`"`, "", "'", "", `\`, "").Replace(word), "=")
		isLong := func(full string) bool { return len(option) > 2 && strings.HasPrefix(full, option) }
		return slices.ContainsFunc([]string{"--exec", "--upload-pack", "--receive-pack", "--output"}, isLong) ||
			words[0] == "rebase" && strings.HasPrefix(option, "-") && !strings.HasPrefix(option, "--") && strings.Contains(option, "x")
	})
}
