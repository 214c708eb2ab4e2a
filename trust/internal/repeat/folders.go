package repeat

import (
	"crypto/sha256"
	"encoding/binary"

	"github.com/trustgate/trustgate/internal/statefile"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

func foldersPath(state, search string) string {
	return path(state, sha256.Sum256([]byte(search))) + ".folders"
}

// Folders recalls the listings that Cached has stored.
func Folders(state string) snapshot.Recall {
	return func(search string) map[string]snapshot.Listed {
		data, _ := statefile.ReadUnrecorded(foldersPath(state, search), maxRecordBytes) //nolint:forbidigo // with or without it, the search finds the same
		return decodeFolders(data, Build()+search)
	}
}

func saveFolders(state string, snap *snapshot.Snapshot) {
	if search, folders := snap.Remembered(); folders != nil {
		save(foldersPath(state, search), encodeFolders(folders, Build()+search))
	}
}

func encodeFolders(folders map[string]snapshot.Listed, key string) []byte {
	body := binary.AppendVarint(appendText(nil, key), int64(len(folders)))
	for dir, listed := range folders {
		body = appendText(body, dir)
		for _, number := range []int64{int64(listed.Device), int64(listed.Inode), listed.Changed, int64(listed.Entries)} {
			body = binary.AppendVarint(body, number)
		}
		body = appendTexts(appendTexts(body, listed.Names), listed.Folders)
	}
	return seal(body)
}

// decodeFolders returns nil for anything but a whole file with this key.
func decodeFolders(data []byte, key string) map[string]snapshot.Listed {
	const leastBytes = 7
	d := unseal(data)
	if string(d.bytes()) != key {
		return nil
	}
	count := d.length(leastBytes)
	folders := make(map[string]snapshot.Listed, count)
	for range count {
		dir := string(d.bytes())
		stamp := snapshot.Stamp{Device: uint64(d.number()), Inode: uint64(d.number()), Changed: d.number()}
		folders[dir] = snapshot.Listed{Stamp: stamp, Entries: int(d.number()), Names: d.texts(), Folders: d.texts()}
	}
	if d.failed || len(d.rest) > 0 {
		return nil
	}
	return folders
}
