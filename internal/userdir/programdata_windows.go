package userdir

import "golang.org/x/sys/windows"

// programData asks the system, not the environment, which a user could change.
func programData() string {
	if dir, err := windows.KnownFolderPath(windows.FOLDERID_ProgramData, 0); err == nil {
		return dir
	}
	return `C:\ProgramData`
}
