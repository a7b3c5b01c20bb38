package main

import (
	"bytes"
	"fmt"
	"html"
	"os"
)

// drawChart draws a bar for each ratio, in colours that show on white and on black.
func drawChart(file string, outcomes []outcome) error {
	const (
		left, width, top, step = 160, 440, 50, 20
		grey, blue, orange     = "#767e88", "#3b82d6", "#d9730d"
	)
	longest := 1.5
	for _, o := range outcomes {
		longest = max(longest, o.ratio)
	}
	x, bottom := func(ratio float64) float64 { return left + width*ratio/longest }, top+step*len(outcomes)
	var svg bytes.Buffer
	text := func(x float64, y int, anchor, words string) {
		fmt.Fprintf(&svg, `<text x="%.0f" y="%d" text-anchor="%s">%s</text>`+"\n", x, y, anchor, html.EscapeString(words))
	}
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13" fill="%s">`+"\n", left+width+60, bottom+10, grey)
	text(left, 16, "start", "Requests a second: dynring over bare")
	text(x(overBare)+3, top-12, "end", fmt.Sprint("target ", overBare))
	text(x(1)-3, top-12, "start", "bare")
	for i, o := range outcomes {
		y, colour := top+step*i, blue
		if o.ratio < overBare {
			colour = orange
		}
		text(left-8, y+12, "end", o.name)
		fmt.Fprintf(&svg, `<rect x="%d" y="%d" width="%.0f" height="14" fill="%s"/>`+"\n", left, y, x(o.ratio)-left, colour)
		text(x(max(o.ratio, 1))+6, y+12, "start", fmt.Sprintf("%.2f", o.ratio))
	}
	fmt.Fprintf(&svg, `<path d="M%.0f %dV%d" stroke="%s" stroke-dasharray="4 3"/>`+"\n", x(overBare), top-8, bottom, grey)
	fmt.Fprintf(&svg, `<path d="M%.0f %dV%d" stroke="%s"/>`+"\n</svg>\n", x(1), top-8, bottom, grey)
	return os.WriteFile(file, svg.Bytes(), 0o644)
}
