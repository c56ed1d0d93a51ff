package ptxas

import (
	"strings"
	"testing"
)

func TestLostOperand(t *testing.T) {
	const loop = `
/*00*/ LDSM.16.M88.4 R8, [R2] ;
.L_x_1:
/*10*/ HGMMA.64x64x16.F32.BF16 R24, R8, gdesc[UR4], RZ, !UPT, gsb0 ;
/*20*/ FMUL EARLY, R1, R1 ;
/*30*/ WARPGROUP.DEPBAR.LE gsb0, 0x0 ;
/*40*/ FMUL LATE, R24, R1 ;
/*50*/ @P0 BRA ` + "`(.L_x_1)" + ` ;
/*60*/ EXIT ;`
	for _, c := range []struct{ early, late, want string }{
		{"R12", "R12", ""}, {"R11", "R12", "while a product reads it"}, {"R12", "R9", "a later turn"},
	} {
		got := lostOperand(strings.NewReplacer("EARLY", c.early, "LATE", c.late).Replace(loop))
		if !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("writing %s and then %s gave %q; want %q", c.early, c.late, got, c.want)
		}
	}
}
