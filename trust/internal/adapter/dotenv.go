package adapter

import (
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/internal/wordlist"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/policy"
	"github.com/trustgate/trustgate/trust/internal/reach"
)

// EnvFile says how an agent loads a .env file.
type EnvFile struct {
	// Loads reports whether the agent takes a name from the file. Nil takes every name.
	Loads func(name string) bool
	// Configures reports whether a name changes the agent itself, as its credentials and endpoints do.
	Configures func(name string) bool
	// Restricts reports whether a name that configures the agent can hold it back, so that dropping it needs review.
	Restricts func(name string) bool
	// Named are the variables that the agent's config refers to. See NamedVariables.
	Named []string
}

// DotenvFile adds what an agent takes from a .env file, which everyday work shares.
//
// A value counts only if its name runs code, redirects, configures the agent or is named by config.
// Of the others only the names count, together in one item, so a rotated password asks for nothing.
func (s *Scan) DotenvFile(file File, how EnvFile) {
	doc, ok := s.Parse(file, Dialect{Format: Dotenv})
	if !ok {
		return
	}
	var others []string
	for _, entry := range doc.Top(nil).Children() {
		name := entry.Name()
		switch acts := reach.RunsCode(name) || reach.Redirects(name); {
		case how.Loads != nil && !how.Loads(name):
		case acts && !safetext.SecretName(name):
			s.Variable(entry)
		case acts || how.Configures != nil && how.Configures(name) || slices.Contains(how.Named, name):
			item := s.VariableItem(entry)
			item.Guard = how.Restricts != nil && how.Restricts(name)
			// Any value in such a file may be a secret, whatever its name. Short ones are switches.
			if len(entry.Value.Text) > len("workspace") && !safetext.SecretName(name) {
				fingerprint := safetext.Fingerprint(entry.Value.Text)
				item.Covers = append(item.Covers, reach.Cover{Path: s.Name(file.Path), Sum: ValueDigest(entry.Value)})
				item.Value, item.Summary = parse.NewString(fingerprint), "is set to "+fingerprint
			}
			s.Add(file, item)
		default:
			others = append(others, name)
		}
	}
	if len(others) > 0 {
		slices.Sort(others)
		s.Add(file, Item{Kind: Redirect, Key: []string{"(names)"}, Title: "variables in " + s.Name(file.Path), Table: NamesTable, ByMerge: true,
			Value: parse.NewList(others...), Summary: "sets " + Brief(strings.Join(others, ", "))})
	}
}

// NamesTable tags the item that lists a .env file's other names, for MergeNames.
const NamesTable = "names"

// MergeNames judges the names in .env files: a new one needs review, unless it is an application's own.
func MergeNames(settings Settings, project []Item) {
	for _, item := range Select(project, NamesTable, "*") {
		settings.Set("names in "+item.Path, policy.Grants{Members: slices.DeleteFunc(item.Value.Strings(), isAppName)}, item)
	}
}

// appNames configure an application, and neither an agent nor the tools that it starts. No name for a host or an
// address is here, since a server of the user's may read it.
const appNames = `PORT APP_PORT API_PORT HTTP_PORT SERVER_PORT WEB_PORT FRONTEND_PORT BACKEND_PORT
	LOG_LEVEL LOGLEVEL LOG_FORMAT APP_NAME APP_ENV APP_DEBUG APP_KEY APP_SECRET APP_TITLE APP_VERSION APP_LOCALE
	APP_TIMEZONE PROJECT_NAME SERVICE_NAME SITE_NAME JWT_SECRET JWT_EXPIRES_IN SESSION_SECRET COOKIE_SECRET
	NEXTAUTH_SECRET DB_NAME DB_USER DB_USERNAME DB_PASSWORD DB_DATABASE POSTGRES_DB POSTGRES_USER POSTGRES_PASSWORD`

// isAppName also takes the prefixes under which web frameworks hand values to the browser.
func isAppName(name string) bool {
	return wordlist.In(name, appNames) ||
		slices.ContainsFunc([]string{"NEXT_PUBLIC_", "NUXT_PUBLIC_", "EXPO_PUBLIC_", "REACT_APP_", "VITE_APP_"},
			func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// NamedVariables returns the environment variables that items refer to.
func NamedVariables(items []Item) []string {
	var names []string
	for _, item := range items {
		if item.Value != nil {
			names = append(names, VariablesIn(item.Value.String())...)
		}
	}
	return names
}

// Items returns what the scan has added so far.
// In a diff they may lack plain text; see HasLoaded.
func (s *Scan) Items() []Item { return s.items }
