package gemini

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/internal/wordlist"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/policy"
	"github.com/trustgate/trustgate/trust/internal/reach"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

const dotenvName = "gemini dotenv"

// dotenv adds the one .env file that Gemini loads: the first of .gemini/.env and .env, from here up to the top.
// The first of the other name counts too. Gemini passes over .gemini/.env in a folder that it does not
// trust, and over .env when settings say so.
func dotenv(s *adapter.Scan, layers []adapter.Doc) {
	dirs := adapter.Nearest(s.Ancestors())
	if ownDotenv(s) != "" {
		if i := slices.Index(dirs, userdir.Canonical(home(s.Env))); i >= 0 {
			dirs = dirs[:i]
		}
	}
	hides := func(file adapter.File) {
		s.Add(file, adapter.Item{Kind: adapter.Permission, Key: []string{"(loaded)"}, Title: s.Name(file.Path), Table: dotenvName, ByMerge: true,
			Summary: "takes the place of any .env file in your home folder"})
	}
	// A folder of that name ends the search too, and gives nothing.
	for _, dir := range s.Chain() {
		for _, name := range []string{".gemini/.env", ".env"} {
			if found := s.Workspace.Workspace().Stat(filepath.Join(dir, name)); found.State == snapshot.Folder {
				hides(adapter.File{File: found})
			}
		}
	}
	files := s.FirstFound(dirs, ".gemini/.env", ".env")
	if len(files) == 0 {
		return
	}
	how := adapter.EnvFile{Configures: configures, Restricts: restricts, Named: namedVariables(s, layers)}
	if slices.ContainsFunc(layers, func(layer adapter.Doc) bool { return layer.Root.Get("advanced", "ignoreLocalEnv") != nil }) {
		files = append(files, s.FirstFound(dirs, ".gemini/.env")...)
	}
	for _, file := range files {
		s.DotenvFile(file, how)
		hides(file)
		if document, err := s.Decode(file, adapter.Dotenv); err == nil {
			if prompt := document.Root.Get("GEMINI_SYSTEM_MD"); prompt != nil && !slices.Contains([]string{"0", "1", "true", "false"}, strings.ToLower(prompt.Text)) {
				s.Import(file, s.Start, prompt.Text, prompt.Line)
			}
		}
	}
	for _, file := range s.FirstFound(dirs, ".env") {
		if !slices.ContainsFunc(files, func(loaded adapter.File) bool { return loaded.Path == file.Path }) {
			s.DotenvFile(file, adapter.EnvFile{Loads: loadsUntrusted, Configures: configures})
		}
	}
}

func loadsUntrusted(name string) bool {
	return slices.Contains([]string{"GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_LOCATION"}, name)
}

// configures leaves out an application's own Google settings, such as GOOGLE_CLIENT_SECRET.
func configures(name string) bool {
	return restricts(name) || wordlist.StartsWith(strings.ToUpper(name), `GEMINI_ _GEMINI_ GOOGLE_API_KEY GOOGLE_CLOUD_ GOOGLE_GENAI_ GOOGLE_GEMINI_ GOOGLE_VERTEX_
		GOOGLE_APPLICATION_CREDENTIALS CODE_ASSIST_ CLOUD_SHELL CLOUDSDK_ GCE_METADATA_ OAUTH_CALLBACK_ OTLP_ BUILD_SANDBOX DEBUG_PORT`)

}

func restricts(name string) bool {
	return strings.EqualFold(name, "SANDBOX") || wordlist.StartsWith(strings.ToUpper(name), "GEMINI_SANDBOX GEMINI_RESTRICTED_MODE GEMINI_CLI_TRUST_WORKSPACE SANDBOX_ SEATBELT_")
}

// namedVariables returns the variables that any layer of settings, extension or project file refers to.
func namedVariables(s *adapter.Scan, layers []adapter.Doc) []string {
	var values []*parse.Value
	for _, layer := range layers {
		values = append(values, layer.Root)
	}
	for _, item := range s.Items() {
		values = append(values, item.Value)
	}
	for _, match := range s.User().Find(configDir(s.Env), "extensions/*/gemini-extension.json") {
		values = append(values, s.UserValue(match.Path, adapter.JSON))
	}
	var names []string
	for _, value := range values {
		value.ContainsText(func(text string) bool {
			for _, rest := range strings.Split(text, "$")[1:] {
				// In braces a name may hold any character that a .env file allows.
				letters := "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
				rest, braced := strings.CutPrefix(rest, "{")
				names = append(names, rest[:len(rest)-len(strings.TrimLeft(rest, letters))])
				if braced {
					names = append(names, rest[:len(rest)-len(strings.TrimLeft(rest, letters+".-"))])
				}
			}
			return false
		})
	}
	return names
}

// ownDotenv returns the user's file that Gemini loads when it finds no other.
func ownDotenv(s *adapter.Scan) string {
	for _, path := range []string{filepath.Join(configDir(s.Env), ".env"), filepath.Join(home(s.Env), ".env")} {
		if s.User().Stat(path).State == snapshot.Regular {
			return path
		}
	}
	return ""
}

// userDotenv notes the names in the user's file that steer Gemini. Without a credential it only stops working.
func userDotenv(s *adapter.Scan) {
	path := ownDotenv(s)
	if path == "" {
		return
	}
	named := namedVariables(s, userLayers(s))
	names := slices.DeleteFunc(s.UserValue(path, adapter.Dotenv).Keys(), func(name string) bool {
		return safetext.SecretName(name) || !configures(name) && !reach.RunsCode(name) && !reach.Redirects(name) && !slices.Contains(named, name)
	})
	s.Add(adapter.File{File: s.User().Stat(path)}, adapter.Item{Kind: adapter.Permission, Table: dotenvName, Value: parse.NewList(names...)})
}

func mergeDotenv(merged adapter.Settings, user, project []adapter.Item) {
	adapter.MergeNames(merged, project)
	loaded := adapter.Select(project, dotenvName, "(loaded)")
	var names []string
	for _, item := range user {
		if item.Table == dotenvName && len(loaded) == 0 {
			for _, name := range item.Value.Strings() {
				names = append(names, "your "+name)
			}
		}
	}
	merged.Set("your .env", policy.Guards{Members: names}, loaded...)
}
