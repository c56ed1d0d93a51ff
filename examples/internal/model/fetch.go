package model

import (
	"log"
	"os"
	"path/filepath"
	"regexp"

	"github.com/gomlx/go-huggingface/hub"
)

// wanted leaves out the copies of a model in other formats.
var wanted = regexp.MustCompile(`^(model(-\d+-of-\d+)?\.safetensors|[^/]+\.(json|jinja)|\d+_\w+/config\.json)$`)

func fetch(name string) (Folder, error) {
	repository := hub.New(name).WithAuth(os.Getenv("HF_TOKEN"))
	if cache := os.Getenv("HF_HUB_CACHE"); cache != "" {
		repository.WithCacheDir(cache)
	} else if home := os.Getenv("HF_HOME"); home != "" {
		repository.WithCacheDir(filepath.Join(home, "hub"))
	}
	repository.Verbosity = 0 // it would print among the results
	files := []string{}
	for file, err := range repository.IterFileNames() {
		if err != nil {
			return "", err
		}
		if wanted.MatchString(file) {
			files = append(files, file)
		}
	}
	log.Printf("fetching %s", name)
	if _, err := repository.DownloadFiles(files...); err != nil {
		return "", err
	}
	config, err := repository.DownloadFile("config.json")
	if err == nil {
		log.Printf("its folder is %s", filepath.Dir(config))
	}
	return Folder(filepath.Dir(config)), err
}
