package trust

import "slices"

// maxReportText bounds the text in one report, since many items can cover the same large file.
const maxReportText = 64 << 20

// WithText returns a copy of the report in which each item has its Text and Diff, so that its JSON form is a whole
// review. That is what `trust review --json` prints.
func (r *Report) WithText() *Report {
	if r == nil {
		return nil
	}
	whole, size := *r, 0
	whole.Items = slices.Clone(r.Items)
	for i := range whole.Items {
		item := &whole.Items[i]
		if size > maxReportText {
			item.Text = "(not shown: the report is past the limit of 64 MiB of text)\n"
			continue
		}
		item.Text, item.Diff = r.Text(item.ID), r.Changes(item.ID)
		size += len(item.Text) + len(item.Diff)
	}
	return &whole
}
