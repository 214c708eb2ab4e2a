package snapshot

import (
	"fmt"
	"os"

	"golang.org/x/sys/windows"
)

// folderIdentity is the file index with its creation time.
func folderIdentity(dir string) (string, error) {
	folder, err := os.Open(dir)
	if err != nil {
		return "", err
	}
	defer folder.Close()
	var info windows.ByHandleFileInformation
	if err := windows.GetFileInformationByHandle(windows.Handle(folder.Fd()), &info); err != nil {
		return "", fmt.Errorf("cannot open %s: %w", dir, err)
	}
	return fmt.Sprintf("%d.%d@%d", info.FileIndexHigh, info.FileIndexLow, info.CreationTime.Nanoseconds()), nil
}
