// Package cachedir finds the folder in which FlashCore keeps what only saves time.
package cachedir

import (
	"os"
	"path/filepath"
)

// Variable names the environment variable that moves the folder, or with "off" does without it.
const Variable = "FLASHCORE_CACHE"

// Path is that of a file or folder in it, or "" if there is none.
func Path(name string) string {
	switch folder := os.Getenv(Variable); folder {
	case "off":
		return ""
	case "":
		if folder, err := os.UserCacheDir(); err == nil {
			return filepath.Join(folder, "flashcore", name)
		}
		return ""
	default:
		return filepath.Join(folder, name)
	}
}
