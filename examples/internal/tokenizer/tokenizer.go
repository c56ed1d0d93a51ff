// Package tokenizer gives the ids that Hugging Face's tokenizers would, for WordPiece and byte-level BPE.
//
// go-huggingface normalises, looks up words and decodes. It passes over what it does not know, such as a pattern
// that Go's regexp cannot compile, so words are split here, and any other step of tokenizer.json is refused.
package tokenizer

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/gomlx/go-huggingface/tokenizers/hftokenizer"
)

// Tokenizer turns text into ids and back.
type Tokenizer struct {
	// Prefix and Suffix are the ids that the model expects around a text.
	Prefix, Suffix []int

	normaliser, words *hftokenizer.Tokenizer
	added             *regexp.Regexp
	splitter
	model       settings
	dropsFormat bool
}

// settings are those of the model in tokenizer.json.
type settings struct {
	Type         string
	Unknown      string `json:"unk_token"`
	LongestWord  int    `json:"max_input_chars_per_word"`
	IgnoreMerges bool   `json:"ignore_merges"`
	ByteFallback bool   `json:"byte_fallback"`
	Prefix       string `json:"continuing_subword_prefix"`
	Suffix       string `json:"end_of_word_suffix"`
}

// Open reads a tokenizer.json.
func Open(path string) (*Tokenizer, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	t := new(Tokenizer)
	if err := t.read(text); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return t, nil
}

func (t *Tokenizer) read(text []byte) (err error) {
	var file struct {
		Added      []hftokenizer.AddedToken `json:"added_tokens"`
		Normalizer *hftokenizer.Normalizer
		Splits     split     `json:"pre_tokenizer"`
		Ends       processor `json:"post_processor"`
		Model      settings
	}
	if err := json.Unmarshal(text, &file); err != nil {
		return err
	}
	t.model = file.Model
	if err := cmp.Or(t.checkNormaliser(file.Normalizer), t.addSplit(file.Splits), t.addEnds(file.Ends), t.checkModel()); err != nil {
		return err
	}
	if t.added, err = addedPattern(file.Added, file.Normalizer != nil); err != nil {
		return err
	}
	// A key that is given again wins. A Split without a pattern leaves each word whole.
	const wholeWords = `,"normalizer":null,"post_processor":null,"pre_tokenizer":{"type":"Split","pattern":null}}`
	text = append(text[:bytes.LastIndexByte(text, '}')], wholeWords...)
	// Only WordPiece has this limit, which the library would hold against a word's bytes. Older files name no type.
	const limit = `"max_input_chars_per_word"`
	text = bytes.Replace(text, []byte(limit), []byte(`"type":"WordPiece",`+limit+`:1000000,"unused"`), 1)
	normaliser, _ := json.Marshal(map[string]any{"normalizer": file.Normalizer})
	if t.normaliser, err = hftokenizer.NewFromContent(nil, normaliser); err == nil {
		t.words, err = hftokenizer.NewFromContent(nil, text)
	}
	return err
}

func unsupported(step string, value any, needed string) error {
	return fmt.Errorf("the %s is %v; %s is needed", step, value, needed)
}

func (t *Tokenizer) checkModel() error {
	switch m := t.model; {
	case m.Type == "BPE" && t.byteLevel && !m.ByteFallback && m.Prefix+m.Suffix == "":
	case m.LongestWord > 0 && !t.byteLevel:
	default:
		return unsupported("model", fmt.Sprintf("%+v", m), "WordPiece or byte-level BPE")
	}
	return nil
}

func (t *Tokenizer) checkNormaliser(n *hftokenizer.Normalizer) (err error) {
	switch {
	case n == nil, n.Type == "NFC", n.Type == "NFD", n.Type == "NFKC", n.Type == "NFKD":
	case n.Type == "BertNormalizer" && n.CleanText:
		t.dropsFormat = true
	case n.Type == "Sequence":
		for i := range n.Normalizers {
			err = cmp.Or(err, t.checkNormaliser(&n.Normalizers[i]))
		}
	default:
		err = unsupported("normalizer", n.Type, "a Unicode form, or BertNormalizer with clean_text,")
	}
	return err
}

// addedPattern matches the tokens that are taken from a text before anything else.
func addedPattern(added []hftokenizer.AddedToken, normalises bool) (*regexp.Regexp, error) {
	choices := []string{`[^\s\S]`}
	for _, token := range added {
		if token.Lstrip || token.Rstrip || token.SingleWord || token.Normalized && normalises || token.Content == "" {
			return nil, unsupported("added token", fmt.Sprintf("%+v", token), "one that is matched just as it is written")
		}
		choices = append(choices, regexp.QuoteMeta(token.Content))
	}
	pattern, err := regexp.Compile(strings.Join(choices, "|"))
	if err == nil {
		pattern.Longest()
	}
	return pattern, err
}

// Encode returns the ids of a text, without Prefix and Suffix.
func (t *Tokenizer) Encode(text string) (ids []int, err error) {
	if !utf8.ValidString(text) {
		return nil, errors.New("the text is not valid UTF-8; that encoding is needed")
	}
	for piece, isAdded := range pieces(text, t.added.FindAllStringIndex(text, -1)) {
		if isAdded {
			id, _ := t.words.TokenToID(piece)
			ids = append(ids, id)
			continue
		}
		words, err := t.split(t.normalise(piece))
		if err != nil {
			return nil, err
		}
		for _, word := range words {
			ids = append(ids, t.encodeWord(word)...)
		}
	}
	return ids, nil
}

func (t *Tokenizer) normalise(text string) string {
	if t.dropsFormat { // the library drops only control characters
		text = string(slices.DeleteFunc([]rune(text), func(r rune) bool { return r > unicode.MaxASCII && unicode.In(r, unicode.Cf, unicode.Co) }))
	}
	return t.normaliser.Normalize(text)
}

func (t *Tokenizer) encodeWord(word string) []int {
	if t.byteLevel {
		// A byte that has no token is dropped before the merges, unless there is a token for the unknown.
		word = strings.Map(func(r rune) rune {
			if _, known := t.words.TokenToID(string(r)); !known && t.model.Unknown == "" {
				return -1
			}
			return r
		}, spell(word))
	} else if utf8.RuneCountInString(word) > t.model.LongestWord {
		word = t.model.Unknown
	}
	if id, whole := t.words.TokenToID(word); whole && (t.model.IgnoreMerges || !t.byteLevel) {
		return []int{id}
	}
	return t.words.Encode(word)
}

// Decode returns the bytes that some ids stand for, which may begin or end inside a character.
func (t *Tokenizer) Decode(ids ...int) string { return t.words.Decode(ids) }
