package kubelet

import (
	"math"
	"strconv"
	"testing"

	"pgregory.net/rapid"
)

func TestNumbersMatchStrconv(t *testing.T) {
	spellings := rapid.OneOf(
		rapid.StringMatching(`[0-9]{0,21}`),
		rapid.StringMatching(`9[0-9]{13,19}`),
		rapid.StringMatching(`[0-9]{0,9}\.[0-9]{0,10}`),
		rapid.StringMatching(`9\.[0-9]{13,17}(e\+0[0-9])?`),
		rapid.StringMatching(`[0-9](\.[0-9]{1,15})?e[+-][0-3][0-9]{0,2}`),
		rapid.StringMatching(`[-+0-9.eENaInf]{0,8}`),
	)
	rapid.Check(t, func(t *rapid.T) {
		for _, text := range rapid.SliceOfN(spellings, 50, 50).Draw(t, "numbers") {
			wantFloat, err := strconv.ParseFloat(text, 64)
			for _, after := range []string{"", " 1000"} {
				got, rest, ok := cutFloat([]byte(text + after))
				if ok != (err == nil) || ok && (math.Float64bits(got) != math.Float64bits(wantFloat) || string(rest) != after) {
					t.Fatalf("cutFloat(%q) = %v, %q, %t; strconv gives %v, %v", text+after, got, rest, ok, wantFloat, err)
				}
			}
			wantInteger, err := strconv.ParseInt(text, 10, 64)
			if got, ok := parseInteger([]byte(text)); ok != (err == nil) || ok && got != wantInteger {
				t.Fatalf("parseInteger(%q) = %v, %t; strconv gives %v, %v", text, got, ok, wantInteger, err)
			}
		}
	})
}
