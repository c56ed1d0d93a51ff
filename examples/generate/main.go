// Command generate continues a prompt with a Llama-style model, always taking the likeliest token.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"slices"
	"time"

	"github.com/flashcore-go/flashcore/examples/internal/model"
	"github.com/flashcore-go/flashcore/examples/internal/tokenizer"
)

type command struct {
	model.Flags

	Prompt  string `arg:"" help:"The user's message."`
	Raw     bool   `help:"Continue the prompt as it is, without the model's chat template."`
	Tokens  int    `default:"256" help:"The most tokens to generate."`
	Endless bool   `help:"Go on past the token that ends a reply."`
	JSON    bool   `name:"json" help:"Print the token ids and the times with the text, as JSON."`
}

type reply struct {
	Prompt []int  `json:"prompt"`
	IDs    []int  `json:"ids"`
	Text   string `json:"text"`
	// The first token takes as long as the prompt does.
	FirstSeconds float64 `json:"first_seconds"`
	RestSeconds  float64 `json:"rest_seconds"`
}

func main() {
	model.Main(new(command), "Print a model's reply, always taking the likeliest token.")
}

// Run is called once the flags are read.
func (c *command) Run() error {
	if c.Tokens < 1 {
		return fmt.Errorf("--tokens is %d; at least 1 is needed", c.Tokens)
	}
	folder, loader, err := c.Open()
	if err != nil {
		return err
	}
	config, err := loadConfig(folder)
	if err != nil {
		return err
	}
	words, err := tokenizer.Open(folder.Path("tokenizer.json"))
	if err != nil {
		return err
	}
	prompt, err := encodePrompt(folder, words, c.Prompt, c.Raw)
	if err != nil {
		return err
	}
	if len(prompt) == 0 || len(prompt) >= config.Context {
		return fmt.Errorf("the prompt has %d tokens; 1 to %d are needed", len(prompt), config.Context-1)
	}
	c.Tokens = min(c.Tokens, config.Context-len(prompt))
	d, err := loadDecoder(config, loader, len(prompt)+c.Tokens)
	if err != nil {
		return err
	}
	r, err := newRunner(d, loader.Device)
	if err != nil {
		return err
	}
	return c.reply(r, words, prompt)
}

func (c *command) reply(r *runner, words *tokenizer.Tokenizer, prompt []int) error {
	result, start := reply{Prompt: prompt}, time.Now()
	for input := prompt; len(result.IDs) < c.Tokens; input = result.IDs[len(result.IDs)-1:] {
		id, err := r.next(input...)
		if err != nil {
			return err
		}
		if result.IDs = append(result.IDs, id); len(result.IDs) == 1 {
			result.FirstSeconds, start = time.Since(start).Seconds(), time.Now()
		}
		if slices.Contains(r.Stops, id) && !c.Endless {
			break
		}
		piece := words.Decode(id)
		if result.Text += piece; !c.JSON {
			fmt.Print(piece)
		}
	}
	if result.RestSeconds = time.Since(start).Seconds(); c.JSON {
		return json.NewEncoder(os.Stdout).Encode(result)
	}
	fmt.Println()
	log.Printf("%d tokens of prompt in %.3f s, then %.1f tokens/s", len(prompt), result.FirstSeconds, float64(len(result.IDs)-1)/result.RestSeconds)
	return nil
}
