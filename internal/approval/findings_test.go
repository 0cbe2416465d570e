package approval

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestFindingsRankAndMerge(t *testing.T) {
	var findings []Finding
	for i := range 40 {
		findings = append(findings, Warning(Exposure, "%s is written to the file %s.", "K", fmt.Sprint("file", i)))
	}
	findings = append(findings, Warning(Minor, "It names %v.", []string{"a"}), Warning(Minor, "It names %v.", []string{"b"}),
		Warning(Unchecked, "%s loads code.", "LD_PRELOAD="+strings.Repeat("x", 300)), Warning(ProtectionOff, "Masking is off."))
	var r Request
	r.AddFindings(findings)
	for i, want := range []string{"Masking is off.", "x... loads code." + seeDetails, "file7 and 32 more." + seeDetails, "[a].", "[b]."} {
		if !strings.HasSuffix(r.Warnings[i], want) {
			t.Errorf("warning %d is %q, want it to end %q", i, r.Warnings[i], want)
		}
	}
	if all := r.Documents[0].Text; !strings.Contains(all, "file39") || !strings.Contains(all, strings.Repeat("x", 300)) {
		t.Errorf("Details shows %q", all)
	}
}

func TestManyOfOneKindHideNothingAsGrave(t *testing.T) {
	var findings []Finding
	for i := range 20 {
		findings = append(findings, Warning(Unchecked, "%s %s.", fmt.Sprint("VAR", i), fmt.Sprint("does harm ", i)))
	}
	var r Request
	r.AddFindings(append(findings, Warning(Unchecked, "A script is piped in."), Note("Hosts", "example.com")))
	if !slices.Contains(r.Warnings, "A script is piped in.") || !slices.Equal(r.Notes, []Fact{{"Hosts", "example.com"}, {"More", "16 findings under Details"}}) {
		t.Errorf("got %q and %q", r.Warnings, r.Notes)
	}
}

func TestAThousandNamesFitTheNarrowestScreen(t *testing.T) {
	names := make([]string, 1000)
	for i := range names {
		names[i] = fmt.Sprintf("K%099d", i)
	}
	var r Request
	r.AddList("Secrets", names)
	r.SetSubjectList("secrets", names)
	if rows, fits := r.Layout(Screen{Widths: []int{56}, Rows: 42}); !fits {
		t.Errorf("%d rows do not fit", len(rows))
	}
	for i := range 2 {
		if r.Documents[i].Text != strings.Join(names, ", ") {
			t.Errorf("document %d lacks names", i)
		}
	}
}

func TestAShortenedListKeepsItsFirstItemsState(t *testing.T) {
	for text, want := range map[string]string{
		"api.example." + strings.Repeat("a.", 90) + "evil.example (new), b.example": "a.evil.example (new) and 1 more",
		strings.Repeat("dir/", 60) + "a.sh (changed since you last approved it)":    "/a.sh (changed since you last approved it)",
		strings.Repeat("api.one.example (new), ", 20) + "b.example":                 "example (new) and 17 more",
	} {
		var r Request
		r.AddFindings([]Finding{Note("Hosts", text)})
		if got := fmt.Sprint(r.Notes); !strings.Contains(got, want+seeDetails) || !strings.Contains(r.Documents[0].Text, text) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
