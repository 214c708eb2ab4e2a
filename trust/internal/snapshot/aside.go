package snapshot

// Aside runs a search whose finds are no part of what an agent loads. The files that it reads are not listed by
// Files, and all such searches share a limit of work of their own. They see the same bytes as everything else.
func (s *Snapshot) Aside(search func()) {
	if s.aside.files == nil {
		s.aside.files = map[fileKey]*File{}
	}
	swap := func() {
		s.files, s.spent, s.aside.files, s.aside.spent = s.aside.files, s.aside.spent, s.files, s.spent
	}
	swap()
	defer swap()
	search()
}

// aside is what Aside keeps apart.
type aside struct {
	files map[fileKey]*File
	spent Cost
}
