// Command embed prints sentence embeddings from a BERT model. Build it with -tags cuda for NVIDIA GPUs.
package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"log"
	"math"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/examples/internal/model"
	"github.com/flashcore-go/flashcore/examples/internal/tokenizer"
)

type command struct {
	model.Flags

	Texts []string `arg:"" optional:"" help:"The texts; without any, the lines of standard input."`
	Batch int      `default:"512" help:"The most tokens in a batch."`
}

func main() {
	model.Main(new(command), "Print each text's token ids and embedding as a line of JSON. A GPU needs a build with -tags cuda.")
}

// Run is called once the flags are read.
func (c *command) Run() error {
	folder, loader, err := c.Open()
	if errors.Is(err, flashcore.ErrUnavailable) {
		return fmt.Errorf("%w (embed has CUDA when it is built with -tags cuda)", err)
	} else if err != nil {
		return err
	}
	openTokenizer := sync.OnceValues(func() (*tokenizer.Tokenizer, error) { return tokenizer.Open(folder.Path("tokenizer.json")) })
	go openTokenizer() //nolint:errcheck // the next call returns the same
	e, err := loadEncoder(folder, loader)
	if err != nil {
		return err
	}
	r, err := loadRecipe(folder, e.Context)
	words, wordsErr := openTokenizer()
	if err = cmp.Or(err, wordsErr); err != nil {
		return err
	}

	start, texts, shortened := time.Now(), 0, 0
	p := newPipeline(e, r, c.Batch, os.Stdout)
	err = c.eachText(func(text string) error {
		if texts++; r.Lowercase {
			text = strings.ToLower(text)
		}
		ids, err := words.Encode(text)
		if err != nil {
			return fmt.Errorf("text %d: %w", texts, err)
		}
		if room := max(r.Longest-len(words.Prefix)-len(words.Suffix), 1); len(ids) > room {
			ids, shortened = ids[:room], shortened+1
		}
		if ids = slices.Concat(words.Prefix, ids, words.Suffix); len(ids) == 0 {
			return fmt.Errorf("text %d has no tokens; at least one is needed", texts)
		}
		return p.add(ids)
	})
	if err = cmp.Or(err, p.finish()); err != nil {
		return err
	}
	log.Printf("%d texts on %v in %.4f s", texts, e.device, time.Since(start).Seconds())
	if shortened > 0 {
		log.Printf("%d texts were cut to the model's %d tokens", shortened, r.Longest)
	}
	return nil
}

func (c *command) eachText(visit func(string) error) (err error) {
	for _, text := range c.Texts {
		err = cmp.Or(err, visit(text))
	}
	lines := bufio.NewScanner(os.Stdin)
	lines.Buffer(nil, math.MaxInt)
	for len(c.Texts) == 0 && err == nil && lines.Scan() {
		err = visit(lines.Text())
	}
	return cmp.Or(err, lines.Err())
}
