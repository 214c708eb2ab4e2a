package fetch

import (
	"archive/zip"
	"bufio"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/trustgate/trustgate/internal/auditlog"
	"github.com/trustgate/trustgate/internal/decode"
	"github.com/trustgate/trustgate/internal/fault"
	"github.com/trustgate/trustgate/internal/isolation"
	"github.com/trustgate/trustgate/internal/safetext"
	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/internal/userdir"
	"github.com/trustgate/trustgate/verify/advisory"
	"github.com/trustgate/trustgate/verify/internal/osv"
)

const (
	maxArchive, maxChangeList = 4 << 30, 256 << 20
	// maxChanges is the most records that are fetched one by one. Past it, the archive is quicker.
	maxChanges = 2000
	// knownRun is how many records in a row, newest first, must be in the index for the rest to be taken as known.
	knownRun = 2000
	// archiveLife is how long the list of changes is trusted alone.
	archiveLife = 30 * 24 * time.Hour
)

var errTooManyChanges = errors.New("too many changes")

// RefreshAdvisories implements [advisory.Fetcher]. It tells the source nothing about the user's packages.
func (c Client) RefreshAdvisories(ctx context.Context, source string) error {
	source, err := advisory.CheckSource(source)
	if err != nil {
		return err
	}
	if err := isolation.Refuse(); err != nil {
		return err
	}
	dirs, err := userdir.Current()
	if err != nil {
		return fault.New(fault.Settings, "%w", err)
	}
	builder, err := osv.Begin(dirs)
	if err != nil {
		return fault.New(fault.State, "cannot store advisories: %w", err)
	}
	defer builder.Close()
	r := refresh{Builder: builder, bucket: bucket(source), progress: c.Progress}
	if r.Lost != nil {
		r.say("the advisory index was damaged, and is built anew")
	}
	answered, failure := r.all(ctx)
	if r.Unusable > 0 {
		r.say(fmt.Sprintf("records left out, as they name no package of their folder's ecosystem: %d", r.Unusable))
	}
	if failure != nil {
		failure = fmt.Errorf("cannot refresh advisories from %s: %s", source, safetext.Line(failure.Error()))
		_ = auditlog.AppendFolded(dirs, auditlog.Entry{Event: "advisories", Detail: "failed", Reason: failure.Error()})
	}
	if answered == 0 || ctx.Err() != nil {
		return errors.Join(failure, ctx.Err())
	}
	if err := r.save(dirs); err != nil {
		return fault.New(fault.State, "cannot store advisories: %w", err)
	}
	return failure
}

type refresh struct {
	*osv.Builder
	bucket   bucket
	progress io.Writer
}

func (r refresh) say(text string) {
	if r.progress != nil {
		fmt.Fprintln(r.progress, "trust: "+safetext.Line(text))
	}
}

// all refreshes each ecosystem by itself, and counts those that the source answered for.
func (r refresh) all(ctx context.Context) (answered int, failure error) {
	var failures []string
	for _, ecosystem := range osv.Ecosystems {
		feed := r.Head.Feeds[ecosystem.Type]
		wasThere := feed.Source == string(r.bucket)
		if !wasThere {
			feed = osv.Feed{Records: feed.Records, Malware: feed.Malware, Newest: feed.Newest}
		}
		switch err := r.ecosystem(ctx, ecosystem, &feed); {
		case err == nil:
			answered++
		case wasThere || !errors.Is(err, fs.ErrNotExist):
			failures = append(failures, err.Error())
		}
		if r.Reject(); feed.Source != "" {
			r.Head.Feeds[ecosystem.Type] = feed
		}
	}
	if answered+len(failures) == 0 {
		return 0, errors.New("it has none of npm/all.zip, PyPI/all.zip and Go/all.zip")
	} else if len(failures) > 0 {
		return answered, errors.New(strings.Join(failures, "; "))
	}
	return answered, nil
}

// ecosystem gives the feed a source and a time only if it got records, so that an empty archive vouches for nothing.
func (r refresh) ecosystem(ctx context.Context, ecosystem osv.Ecosystem, feed *osv.Feed) error {
	now := time.Now().UTC()
	// A folder's archive costs little to look at, and may be all that was replaced.
	if r.bucket.isRemote() && now.Sub(feed.ArchiveSeen).Abs() < archiveLife {
		err := r.changes(ctx, ecosystem)
		if err == nil {
			feed.Updated = now
			return nil
		} else if !errors.Is(err, errNoChangeList) && !errors.Is(err, errTooManyChanges) {
			feed.ArchiveSeen = time.Time{} // the archive may still be whole, now or the next time
		}
	}
	next := *feed
	if hasRecords, err := r.archive(ctx, ecosystem, &next); err != nil || !hasRecords {
		return err
	}
	// The archive can lag behind the single records.
	switch err := r.changes(ctx, ecosystem); {
	case err == nil, errors.Is(err, errNoChangeList):
	case next.SHA256 == feed.SHA256:
		// The cause is not wrapped: a missing record must not pass for a missing archive.
		return fmt.Errorf("%s/all.zip is as it was, and the changes since cannot be had: %s", ecosystem.Name, err.Error())
	default:
		r.say(fmt.Sprintf("took %s/all.zip without the changes since: %v", ecosystem.Name, err))
	}
	next.Source, next.Updated, next.ArchiveSeen = string(r.bucket), now, now
	*feed = next
	return nil
}

// archive takes in all.zip, whole or not at all.
func (r refresh) archive(ctx context.Context, ecosystem osv.Ecosystem, feed *osv.Feed) (hasRecords bool, err error) {
	name := ecosystem.Name + "/all.zip"
	body, etag, err := r.bucket.open(ctx, name, feed.ETag)
	if errors.Is(err, errUnchanged) {
		return true, nil
	} else if err != nil {
		return false, fmt.Errorf("%s: %w", name, err)
	}
	defer body.Close()
	hash := sha256.New()
	file, isFile := body.(*os.File)
	sink := io.Writer(hash)
	if !isFile {
		r.say("downloading " + string(r.bucket) + "/" + name)
		if file, err = r.TempFile(); err != nil {
			return false, err
		}
		defer file.Close()
		sink = io.MultiWriter(hash, file)
	}
	size, err := copyAtMost(sink, body, maxArchive)
	if err != nil {
		return false, fmt.Errorf("%s: %w", name, err)
	}
	sum := fmt.Sprintf("%x", hash.Sum(nil))
	if sum != feed.SHA256 {
		count, err := r.addArchive(ctx, ecosystem, file, size)
		if err != nil {
			return false, fmt.Errorf("%s: %w", name, err)
		} else if count == 0 {
			r.say(name + " holds no records")
			return false, nil
		}
		r.AcceptAll(ecosystem)
	}
	feed.SHA256, feed.ETag = sum, etag
	return true, nil
}

func (r refresh) addArchive(ctx context.Context, ecosystem osv.Ecosystem, file *os.File, size int64) (count int, err error) {
	archive, err := zip.NewReader(file, size)
	if err != nil {
		return 0, err
	}
	for i, member := range archive.File {
		// The headers of so many files are most of the memory in use.
		if archive.File[i] = nil; !strings.HasSuffix(member.Name, ".json") || strings.HasPrefix(member.Name, "__MACOSX/") {
			continue
		}
		data, err := readRecord(member.Open())
		if err == nil {
			err = errors.Join(r.Add(ecosystem, data), ctx.Err())
		}
		if err != nil {
			return 0, fmt.Errorf("%s: %w", member.Name, err)
		}
		count++
	}
	return count, nil
}

func readRecord(body io.ReadCloser, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	defer body.Close()
	data, err := io.ReadAll(io.LimitReader(body, osv.MaxRecord+1))
	if len(data) > osv.MaxRecord {
		return nil, tooLarge(osv.MaxRecord)
	}
	return decode.TrimBOM(data), err
}

func copyAtMost(to io.Writer, from io.Reader, limit int64) (int64, error) {
	size, err := io.Copy(to, io.LimitReader(from, limit+1))
	if size > limit {
		err = tooLarge(limit)
	}
	return size, err
}

func tooLarge(limit int64) error {
	return fmt.Errorf("is larger than the limit of %s", statefile.Size(limit))
}

var errNoChangeList = errors.New("there is no list of changes")

// changes takes in the records that modified_id.csv has newer than the index, all or none.
func (r refresh) changes(ctx context.Context, ecosystem osv.Ecosystem) error {
	defer r.Reject()
	ids, err := r.changedIDs(ctx, ecosystem)
	if err != nil {
		return err
	}
	var adding sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallel)
	for _, id := range ids {
		group.Go(func() error {
			name := ecosystem.Name + "/" + id + ".json"
			body, _, err := r.bucket.open(ctx, name, "")
			data, err := readRecord(body, err)
			if err == nil {
				adding.Lock()
				defer adding.Unlock()
				err = r.Add(ecosystem, data)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			return nil
		})
	}
	if err = group.Wait(); err == nil {
		r.Accept()
	}
	return err
}

func (r refresh) changedIDs(ctx context.Context, ecosystem osv.Ecosystem) (ids []string, err error) {
	name := ecosystem.Name + "/modified_id.csv"
	body, _, err := r.bucket.open(ctx, name, "")
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errNoChangeList
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	defer body.Close()
	lines, known := bufio.NewScanner(io.LimitReader(body, maxChangeList)), 0
	for number := 1; known < knownRun && lines.Scan(); number++ {
		stamp, id, _ := strings.Cut(strings.TrimSpace(lines.Text()), ",")
		id = strings.TrimPrefix(id, ecosystem.Name+"/")
		modified, err := time.Parse(time.RFC3339, stamp)
		switch {
		case stamp == "":
		case err != nil || !osv.ValidID(id):
			return nil, fmt.Errorf("%s:%d: is not TIME,ID", name, number)
		case r.Has(ecosystem, id, modified):
			known++
		case len(ids) == maxChanges:
			return nil, errTooManyChanges
		default:
			ids, known = append(ids, id), 0
		}
	}
	if err := lines.Err(); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	} else if known+len(ids) == 0 {
		return nil, errNoChangeList
	}
	return slices.Compact(ids), nil
}

// save switches to the new index. A source can withdraw records, so no new one is taken in without a log entry.
func (r refresh) save(dirs userdir.Dirs) error {
	entry := auditlog.Entry{Event: "advisories", Detail: "refreshed from " + string(r.bucket)}
	if r.Head.Source != string(r.bucket) {
		entry.Event, entry.Detail = "source", "advisories now come from "+string(r.bucket)
	}
	r.Head.Source, r.Head.Refreshed = string(r.bucket), time.Now().UTC()
	commit, err := r.Write()
	if err != nil {
		return err
	}
	unlock, err := statefile.Lock(dirs.State())
	if err != nil {
		return err
	}
	defer unlock()
	return auditlog.CommitLocked(dirs, entry, commit)
}
