package settings

import "strings"

// Source is a URL, or a folder as a [FolderPath] is.
type Source struct {
	url    string
	folder FolderPath
}

// UnmarshalText refuses a relative path. The URL is checked when it is used, so that no message here shows a password.
func (s *Source) UnmarshalText(text []byte) error {
	if strings.Contains(string(text), "://") {
		s.url = string(text)
	} else if s.folder.UnmarshalText(text) != nil {
		return badValue(text, "is neither a URL nor a full path that begins with / or ~/")
	}
	return nil
}

// Resolve returns the URL or the canonical path, or "" if the user named none.
func (s Source) Resolve(home string) string {
	if s.folder.path != "" {
		return s.folder.resolve(home)
	}
	return s.url
}
