package ptxas

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// ptxas can give away the registers of wgmma's left operand too soon: while the product still reads them, or while
// a loop needs them for its next turn. It says nothing, and the results are wrong. This file finds both in SASS.

var (
	labelLine       = regexp.MustCompile(`^(\.L\w+):`)
	instructionLine = regexp.MustCompile(`^\s*/\*\w+\*/\s+(@\S+ )?\s*(\S+?)(?:\s+(.*?))?\s*;`)
	registerName    = regexp.MustCompile(`^R(\d+)(\.reuse)?$`)
	predicateName   = regexp.MustCompile(`^!?U?P[T\d]$`)
	branchTarget    = regexp.MustCompile(`\.L\w+`)
)

type instruction struct {
	text, opcode string
	guarded      bool
	operands     []string
}

// register is what may be true of one at some instruction.
type register struct {
	loaded, computed bool
	// readers has bit n set if a product may be reading it, after which n groups have been committed.
	readers uint8
}

type registers [256 + 4]register

// lostOperand names a product whose left operand is overwritten, or is "".
func lostOperand(sass string) string {
	code, labels := parse(sass)
	before := make([]*registers, len(code)+1)
	before[0] = new(registers)
	for open := []int{0}; len(open) > 0; {
		at := open[len(open)-1]
		if open = open[:len(open)-1]; at == len(code) {
			continue
		}
		after := *before[at]
		if fault := after.run(&code[at]); fault != "" {
			return fault
		}
		for _, next := range code[at].successors(at, labels) {
			if before[next] == nil {
				before[next], open = new(after), append(open, next)
			} else if before[next].join(&after) {
				open = append(open, next)
			}
		}
	}
	return ""
}

func parse(sass string) (code []instruction, labels map[string]int) {
	labels = map[string]int{}
	for line := range strings.Lines(sass) {
		if m := labelLine.FindStringSubmatch(line); m != nil {
			labels[m[1]] = len(code)
		} else if m := instructionLine.FindStringSubmatch(line); m != nil {
			code = append(code, instruction{strings.Join(strings.Fields(m[0]), " "), m[2], m[1] != "", strings.Split(m[3], ", ")})
		}
	}
	return code, labels
}

func (i *instruction) successors(at int, labels map[string]int) (next []int) {
	branches := strings.HasPrefix(i.opcode, "BRA")
	if branches {
		next = append(next, labels[branchTarget.FindString(i.text)])
	}
	if i.guarded || len(i.operands) > 1 || !branches && i.opcode != "EXIT" {
		next = append(next, at+1)
	}
	return next
}

// register is the number of an operand, or -1 if that is no register.
func (i *instruction) register(operand int) int {
	if operand >= len(i.operands) {
		return -1
	}
	m := registerName.FindStringSubmatch(i.operands[operand])
	if m == nil {
		return -1
	}
	number, _ := strconv.Atoi(m[1])
	return number
}

// results are the first register that the instruction writes, and how many.
func (i *instruction) results() (first, count int) {
	parts := strings.Split(i.opcode, ".")
	first = i.register(0)
	if predicateName.MatchString(i.operands[0]) && slices.Contains([]string{"SHFL", "LOP3", "ATOMG", "ATOM"}, parts[0]) {
		first = i.register(1)
	}
	switch {
	case first < 0 || parts[0] == "HGMMA" || parts[0] == "WARPSYNC" || parts[0] == "BAR":
		return 0, 0
	case slices.Contains(parts, "128") || slices.Contains(parts, "4"):
		return first, 4
	case slices.Contains(parts, "64") || slices.Contains(parts, "WIDE") || i.opcode == "CS2R":
		return first, 2
	}
	return first, 1
}

func (r *registers) run(i *instruction) (fault string) {
	if left := i.register(1); strings.HasPrefix(i.opcode, "HGMMA") && left >= 0 {
		for n := left; n < left+4; n++ {
			if r[n].readers |= 1; r[n].loaded && r[n].computed {
				return fmt.Sprintf("R%d is loaded for %s, but a later turn finds it overwritten", n, i.text)
			}
		}
	}
	switch {
	case i.opcode == "WARPGROUP.DEPBAR.LE":
		running, _ := strconv.ParseUint(i.operands[1], 0, 3)
		for n := range r {
			r[n].readers &= 2<<running - 1
		}
	case slices.Contains(i.operands, "gsb0"):
		for n := range r {
			r[n].readers <<= 1
		}
	}

	first, count := i.results()
	value := register{loaded: strings.HasPrefix(i.opcode, "LDSM")}
	value.computed = !value.loaded
	if source := i.register(len(i.operands) - 1); strings.Contains(i.opcode, "MOV") && source >= 0 {
		value.loaded, value.computed = r[source].loaded, r[source].computed
	}
	for n := first; n < first+count; n++ {
		if r[n].readers != 0 {
			return fmt.Sprintf("%s writes R%d while a product reads it", i.text, n)
		}
		r[n] = value
	}
	return ""
}

// join adds what may be true on another path, and reports whether that is new.
func (r *registers) join(other *registers) bool {
	old := *r
	for n, o := range other {
		r[n] = register{r[n].loaded || o.loaded, r[n].computed || o.computed, r[n].readers | o.readers}
	}
	return *r != old
}
