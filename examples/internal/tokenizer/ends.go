package tokenizer

import (
	"cmp"

	"github.com/gomlx/go-huggingface/tokenizers/hftokenizer"
)

// processor is a post_processor of tokenizer.json.
type processor struct {
	hftokenizer.PostProcessor
	Processors []processor
}

// addEnds finds the ids that go around a single text.
func (t *Tokenizer) addEnds(p processor) (err error) {
	switch p.Type {
	case "", "ByteLevel":
	case "Sequence":
		for _, part := range p.Processors {
			err = cmp.Or(err, t.addEnds(part))
		}
	case "TemplateProcessing":
		end := &t.Prefix
		for _, item := range p.Single {
			if item.SpecialToken == nil {
				end = &t.Suffix
			} else {
				*end = append(*end, p.SpecialTokens[item.SpecialToken.ID].IDs...)
			}
		}
	default:
		err = unsupported("post_processor", p.Type, "TemplateProcessing or ByteLevel")
	}
	return err
}
