package trust

import (
	"slices"
	"time"

	"github.com/trustgate/trustgate/lockfile"
	"github.com/trustgate/trustgate/trust/internal/pintext"
)

// maxMovesShown bounds the packages that a review lists for a pin that moves.
const maxMovesShown = 8

// describePins notes, on each pending finding, what its launches would be pinned to.
func (j *judgement) describePins() error {
	minAge, err := j.minReleaseAge()
	if err != nil {
		return err
	}
	described, pinned := map[string][]string{}, map[string]bool{}
	for f := range j.all {
		for _, launch := range f.item.Launches {
			key, id := launch.Key(), j.pinID(f, launch)
			if pinned[key] = pinned[key] || id != ""; id == "" || !f.pending() {
				continue
			}
			if described[id] == nil {
				notes, err := j.pinNotes(key, id, minAge)
				if err != nil {
					return err
				}
				described[id] = notes
			}
			notes := slices.Clone(described[id])
			if len(f.item.Launches) > 1 {
				notes[0] = launch.Name + " " + notes[0]
			}
			if !f.derived && launch.Launcher != lockfile.PluginLauncher && launch.Launcher != lockfile.RepositoryLauncher {
				notes = append(notes, "once pinned, gets no secrets of yours but the variables that this project names")
			}
			f.item.Notes = slices.Concat(f.item.Notes, notes)
		}
	}
	for _, launch := range j.launches {
		key := launch.Key()
		var notice string
		if locked, ok := j.pins.locked[key]; ok && j.pins.shown[key] != "" && j.pins.shown[key] != locked.ID {
			old, err := j.pinByID(key, locked.ID)
			if err != nil {
				return err
			}
			notice = launch.String() + " " + pintext.Move(*old,
				*j.pins.resolved[j.pins.shown[key]]) + " if you run `trust lock --update`"
			for _, alarm := range pintext.Risks(j.Env.Dirs, *old, *j.pins.resolved[j.pins.shown[key]]) {
				notice += "; " + alarm
			}
		} else if why := j.pins.failures[key]; why != "" && j.approvedPins[key] != "" && pinned[key] {
			notice = launch.String() + " keeps its pin, and could not be compared with what is published: " + why
		} else if why := j.pins.doubts[key]; why != "" {
			notice = "the pin of " + launch.String() + " may be of the wrong package: " + why
		}
		if notice != "" && !slices.Contains(j.notices, notice) {
			j.notices = append(j.notices, notice)
		}
	}
	return nil
}

func (j *judgement) pinNotes(key, id string, minAge time.Duration) ([]string, error) {
	pin, err := j.pinByID(key, id)
	if err != nil {
		return nil, err
	}
	notes := []string{"pins to " + pintext.Summary(*pin)}
	if j.pins.locked[key].ID == id {
		notes[0] += " (from " + lockfile.FileName + ")"
	}
	if approved := j.approvedPins[key]; approved != "" && approved != id {
		old, err := j.pinByID(key, approved)
		if err != nil {
			return nil, err
		}
		notes = slices.Concat(notes, pintext.Risks(j.Env.Dirs, *old, *pin), []string{pintext.Move(*old, *pin)},
			pintext.Changes(*old, *pin, maxMovesShown))
	}
	if j.pins.shown[key] == id {
		notes = append(notes, j.pins.choices[key]...)
	}
	return append(notes, pintext.Warnings(*pin, minAge)...), nil
}
