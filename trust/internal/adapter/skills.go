package adapter

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/reach"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// Skills adds each SKILL.md with the other files in its folder, which the skill can tell the model to read or run.
func (s *Scan) Skills(files []File, text Text) {
	text.Noun = "skill"
	for _, file := range files {
		s.ProseFile(file, text)
		if !s.OfUser {
			s.skillFiles(file)
		}
	}
}

func (s *Scan) skillFiles(skill File) {
	folder := File{s.ViewOf(skill).Stat(filepath.Dir(skill.Path)), skill.Doubt, skill.Above}
	follower, scripts := s.Follow(skill, nil), 0
	follower.Chdir(folder.Path)
	follower.Roams()
	var own []File
	for _, file := range s.find(folder, folder.Path, []string{"**"}) {
		if file.State == snapshot.Folder || file.Path == skill.Path || s.isInstalled(folder, file) {
			continue
		}
		file = s.Read(file, file.Path)
		switch {
		case reach.IsByproduct(file.File) || isLeftByTool(s.Name(file.Path)) && !reach.IsCode(file.File) && s.Untracked(file.Real):
		case file.State == snapshot.Regular && isProseName(file.Path) && !strings.HasPrefix(string(file.Data[:min(len(file.Data), 2)]), "#!"):
			s.ProseFile(file, Text{Noun: "skill file"})
		case reach.IsCode(file.File):
			scripts, own = scripts+1, append(own, file)
		default:
			own = append(own, file)
		}
	}
	if len(own) == 0 {
		return
	}
	var covers []reach.Cover
	for _, file := range own {
		follower.Script(file.File)
		covers = append(covers, reach.Cover{Path: s.Name(file.Path), Sum: reach.Sum(file.File)})
	}
	item := Item{Kind: Instructions, Key: []string{"(files)"}, Title: "files of " + s.proseTitle(skill, "skill"),
		Summary: "holds " + Count(len(own), "data file")}.Reaches(follower)
	item.AsProse = len(own) == 1 && own[0].Path == filepath.Join(folder.Path, "agents", "openai.yaml") && s.onlyLabels(own[0])
	if scripts > 0 {
		item.Kind, item.Title = Code, "scripts of "+s.proseTitle(skill, "skill")
		item.Summary = fmt.Sprintf("holds %s that the model may be told to run", Count(scripts, "script"))
	}
	// A skill's own files are to the project code that they start what a hook's command line is to its files.
	if scripts > 0 && !item.Unverifiable {
		item.CommandDigest = digest(withCovers([]byte("skill"), "", covers))
	}
	s.Add(skill, item)
}

// onlyLabels reports whether the file in which a skill describes itself to Codex holds nothing but text to show. It can
// also name servers to install.
func (s *Scan) onlyLabels(file File) bool {
	if file.State != snapshot.Regular || len(file.Links) > 0 || reach.IsCode(file.File) {
		return false
	}
	document, err := s.Decode(file, YAML)
	if err != nil || len(document.Quirks) > 0 || !document.Root.Is(parse.Object) || hides(string(file.Data)) {
		return false
	}
	labels := document.Root.Get("interface")
	// A $ names a skill here, and substitutes nothing.
	isLabel := func(v *parse.Value) bool { return IsString(v) && !hides(v.Text) }
	return len(document.Root.Members()) == 1 && MapOf(isLabel)(labels) &&
		labels.Without("display_name", "short_description", "default_prompt", "brand_color").IsEmpty()
}

// isLeftByTool reports whether a name is that of a file in a checker's cache, or of an editor's swap file.
func isLeftByTool(name string) bool {
	base := path.Base(name)
	isSwap := strings.HasPrefix(base, ".") && slices.Contains([]string{".swp", ".swo", ".swx"}, path.Ext(base)) ||
		strings.HasSuffix(base, "~") || strings.HasPrefix(base, "#") && strings.HasSuffix(base, "#")
	return isSwap || base == ".eslintcache" || base == ".coverage" ||
		slices.ContainsFunc(strings.Split(path.Dir(name), "/"), func(folder string) bool {
			return folder == ".pytest_cache" || folder == ".ruff_cache" || folder == ".mypy_cache"
		})
}

// isInstalled reports whether a file is among dependencies that the user installed into a skill's folder.
func (s *Scan) isInstalled(folder, file File) bool {
	for _, name := range []string{"/node_modules/", "/.venv/"} {
		if before, _, found := strings.Cut(filepath.ToSlash(file.Path[len(folder.Path):]), name); found {
			return s.Untracked(s.ViewOf(file).Stat(folder.Path + before + name).Real)
		}
	}
	return false
}
