// Command embed prints sentence embeddings from a BERT model. Build it with -tags cuda for NVIDIA GPUs.
package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/flashcore-go/flashcore/examples/internal/model"
	"github.com/flashcore-go/flashcore/examples/internal/tokenizer"
)

type command struct {
	model.Flags

	Texts []string `arg:"" optional:"" help:"The texts; without any, the lines of standard input."`
	Batch int      `default:"1024" help:"The most tokens to encode at once."`
}

func main() {
	log.SetFlags(0)
	log.SetPrefix("embed: ")
	var c command
	kong.Parse(&c, kong.Description("Print each text's token ids and embedding as a line of JSON. A GPU needs a build with -tags cuda."))
	if err := c.run(); err != nil {
		log.Fatal(err)
	}
}

// embedder gathers texts, and writes their embeddings whenever it has a full batch.
type embedder struct {
	*encoder
	*recipe
	tokenizer *tokenizer.Tokenizer
	pending   *batch
	out       io.Writer

	texts, shortened int
	writing          time.Duration
}

func (c *command) run() error {
	folder, loader, err := c.Open()
	if err != nil {
		return err
	}
	e := embedder{pending: newBatch(), out: os.Stdout}
	tokenizerRead := make(chan error, 1)
	go func() {
		var err error
		e.tokenizer, err = tokenizer.Open(folder.Path("tokenizer.json"))
		tokenizerRead <- err
	}()
	if e.encoder, err = loadEncoder(folder, loader, c.Batch); err != nil {
		return err
	}
	if e.recipe, err = loadRecipe(folder, e.Context); err != nil {
		return err
	}
	if err := <-tokenizerRead; err != nil {
		return err
	}

	start := time.Now()
	for _, text := range c.Texts {
		err = cmp.Or(err, e.add(text, c.Batch))
	}
	lines := bufio.NewScanner(os.Stdin)
	lines.Buffer(nil, math.MaxInt)
	for len(c.Texts) == 0 && err == nil && lines.Scan() {
		err = e.add(lines.Text(), c.Batch)
	}
	if err = cmp.Or(err, lines.Err(), e.flush()); err != nil {
		return err
	}
	log.Printf("%d texts on %v in %.4f s, and %.4f s to write them", e.texts, e.device, (time.Since(start) - e.writing).Seconds(), e.writing.Seconds())
	if e.shortened > 0 {
		log.Printf("%d texts were cut to the model's %d tokens", e.shortened, e.Longest)
	}
	return nil
}

func (e *embedder) add(text string, batchTokens int) error {
	if e.texts++; e.Lowercase {
		text = strings.ToLower(text)
	}
	ids, err := e.tokenizer.Encode(text)
	if err != nil {
		return fmt.Errorf("text %d: %w", e.texts, err)
	}
	if room := max(e.Longest-len(e.tokenizer.Prefix)-len(e.tokenizer.Suffix), 1); len(ids) > room {
		ids = ids[:room]
		e.shortened++
	}
	if ids = slices.Concat(e.tokenizer.Prefix, ids, e.tokenizer.Suffix); len(ids) == 0 {
		return fmt.Errorf("text %d has no tokens; at least one is needed", e.texts)
	}
	if len(e.pending.ids)+len(ids) > batchTokens {
		err = e.flush()
	}
	e.pending.add(ids)
	return err
}

func (e *embedder) flush() error {
	b := e.pending
	if e.pending = newBatch(); len(b.ids) == 0 {
		return nil
	}
	states, err := e.encode(b)
	for i := 1; i < len(b.starts) && err == nil; i++ {
		first, end := int(b.starts[i-1]), int(b.starts[i])
		embedding, start := e.pool(states[first*e.Width:end*e.Width], e.Width), time.Now()
		err = json.NewEncoder(e.out).Encode(map[string]any{"ids": b.ids[first:end], "embedding": embedding})
		e.writing += time.Since(start)
	}
	return err
}
