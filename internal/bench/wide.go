package bench

import (
	"fmt"
	"math"
)

// survey makes up detections as a telescope reports them: one exposure (frame)
// after another, each with a few thousand sources in a small patch of sky.
type survey struct {
	random
	*object
	// names holds each band's column names, by their common part.
	names [2]map[string]string

	scan, frame, source, frameLength int
	ra, dec, mjd, sky, saaSeparation float64
	quality                          int64
	moonMasked                       string
}

func newSources(seed uint64) func(*object) {
	s := &survey{random: newRandom(seed), names: [2]map[string]string{{}, {}}, scan: 44212, mjd: 59945.5}
	return s.nextSource
}

func (s *survey) nextFrame() {
	if s.frame++; s.frame > 260 {
		s.scan, s.frame = s.scan+1, 1
	}
	s.source, s.frameLength = 0, 1500+s.IntN(2000)
	s.ra, s.dec = math.Mod(float64(s.scan)*0.07+float64(s.frame)*0.11, 350)+5, float64(s.frame)*0.66-86
	s.mjd += 11.0 / 86400
	s.sky, s.saaSeparation = s.between(18, 30), math.Round(s.between(5, 110))
	s.quality, s.moonMasked = pick[int64](s.random, 10, 10, 5, 0), pick(s.random, "00", "00", "00", "11")
}

func (s *survey) nextSource(o *object) {
	if s.source == s.frameLength {
		s.nextFrame()
	}
	s.source++
	s.object, o.optional = o, true

	scanID := fmt.Sprintf("%05dr", s.scan)
	s.text("source_id", fmt.Sprintf("%s%03d-%06d", scanID, s.frame, s.source))
	s.integer("src", int64(s.source))
	s.text("scan_id", scanID)
	s.integer("frame_num", int64(s.frame))
	// Most sources are close to the faintest that can be seen.
	magnitude := max(6, 16.3-1.1*s.ExpFloat64()+s.normal(0, 0.25))
	s.position(magnitude)
	seenInBoth := s.chance(0.85)
	s.band(0, magnitude, true)
	s.band(1, magnitude-s.normal(0.15, 0.3), seenInBoth)
	s.flags(seenInBoth)
	s.counterparts(magnitude)
	s.integer("cntr", int64(s.scan)*1e12+int64(s.frame)*1e9+1e6+int64(s.source))
}

// uncertainty is that of a magnitude.
func (s *survey) uncertainty(magnitude float64) float64 {
	return min(0.54, 0.016+s.logNormal(0.2, 0.15)*math.Exp(0.75*(magnitude-15.8)))
}

func (s *survey) position(magnitude float64) {
	ra, dec, blur := s.ra+s.between(-0.4, 0.4), s.dec+s.between(-0.4, 0.4), 2.5*s.uncertainty(magnitude)
	s.number("ra", ra, 7)
	s.number("dec", dec, 7)
	s.number("sigra", s.logNormal(blur, 0.1), 4)
	s.number("sigdec", s.logNormal(blur, 0.1), 4)
	s.number("sigradec", s.normal(0, blur/4), 4)
	s.number("glon", math.Mod(0.83*ra+0.4*dec+123, 360), 7)
	s.number("glat", 0.46*dec-0.11*ra, 7)
	s.number("elon", math.Mod(0.92*ra+0.17*dec+20, 360), 7)
	s.number("elat", 0.91*dec+0.02*ra, 7)
	sinRA, cosRA := math.Sincos(ra * math.Pi / 180)
	sinDec, cosDec := math.Sincos(dec * math.Pi / 180)
	s.number("x", cosDec*cosRA, 15)
	s.number("y", cosDec*sinRA, 15)
	s.number("z", sinDec, 15)
	cell := int64(2*ra)<<9 | int64(2*(dec+90))
	s.integer("spt_ind", 100_000_000+cell)
	s.integer("htm20", 1<<43+cell<<24+s.Int64N(1<<24))
}

var apertures = [...][3]string{
	{"mag", "sigm", "flg"},
	{"mag_1", "sigm_1", "flg_1"}, {"mag_2", "sigm_2", "flg_2"}, {"mag_3", "sigm_3", "flg_3"}, {"mag_4", "sigm_4", "flg_4"},
	{"mag_5", "sigm_5", "flg_5"}, {"mag_6", "sigm_6", "flg_6"}, {"mag_7", "sigm_7", "flg_7"}, {"mag_8", "sigm_8", "flg_8"},
}

// band writes the 44 columns of one of the two infrared bands.
func (s *survey) band(band int, magnitude float64, detected bool) {
	name := func(common string) string {
		full, ok := s.names[band][common]
		if !ok {
			full = fmt.Sprintf("w%d%s", band+1, common)
			s.names[band][common] = full
		}
		return full
	}
	sigma, flux := s.uncertainty(magnitude+float64(band)), math.Pow(10, 0.4*(20.7-magnitude))
	s.number(name("x"), s.between(1, 1016), 3)
	s.number(name("y"), s.between(1, 1016), 3)
	s.number(name("sky"), s.normal(s.sky*float64(1+band), 0.6), 3)
	s.number(name("sigsk"), s.logNormal(3.5, 0.12), 3)
	s.number(name("conf"), max(0, s.normal(0.3, 0.6)), 3)
	s.number(name("fitr"), pick(s.random, 7.5, 7.5, 7.5, 7.5, 7.6, 8.3), 2)
	s.number(name("snr"), 1.086/sigma, 1)
	s.number(name("flux"), flux, 2)
	s.number(name("sigflux"), flux*sigma/1.086, 3)
	s.number(name("mpro"), magnitude, 3)
	s.nullIf(!detected)
	s.number(name("sigmpro"), sigma, 3)
	s.nullIf(false)
	s.number(name("rchi2"), s.logNormal(1, 0.45), 3)
	s.number(name("frtr"), pick(s.random, 0, 0, 0, 0, 0.02, 0.05), 2)
	s.number(name("sat"), max(0, (8-magnitude)/20), 3)
	s.number(name("mcor"), 0.261+0.058*float64(band), 3)

	crowded := s.chance(0.2)
	for i, columns := range apertures {
		// A wider aperture takes in more noise, and more often a neighbour.
		noise := sigma * (0.9 + 0.15*float64(i))
		crowded = crowded || s.chance(0.08)
		var flags int64
		if crowded {
			flags = pick[int64](s.random, 1, 1, 1, 3, 2)
		}
		s.number(name(columns[0]), s.normal(magnitude+0.6/float64(1+i), noise), 3)
		if s.nullIf(!detected || noise > 0.54); s.presence == null {
			flags = 32
		}
		s.number(name(columns[1]), s.logNormal(noise, 0.05), 3)
		s.nullIf(false)
		s.integer(name(columns[2]), flags)
	}

	var artifacts int64
	if s.chance(0.05) {
		artifacts = 1 << s.IntN(11)
	}
	s.integer(name("cc_map"), artifacts)
	s.nullIf(artifacts == 0)
	s.text(name("cc_map_str"), pick(s.random, "h", "d", "H", "D", "o", "P", "dh"))
	s.nullIf(false)
}

func (s *survey) flags(seenInBoth bool) {
	s.number("rchi2", s.logNormal(1, 0.35), 3)
	s.integer("nb", pick[int64](s.random, 1, 1, 1, 1, 2, 3))
	s.integer("na", pick[int64](s.random, 0, 0, 0, 0, 0, 1))
	s.text("satnum", "00")
	s.text("cc_flags", pick(s.random, "0000", "0000", "0000", "0000", "0000", "h000", "dd00", "HH00"))
	if seenInBoth {
		s.integer("det_bit", 3)
		s.text("ph_qual", pick(s.random, "BC", "BB", "AB", "AA", "CC", "AC"))
	} else {
		s.integer("det_bit", 1)
		s.text("ph_qual", pick(s.random, "BU", "CU", "AU"))
	}
	s.integer("sso_flg", int64(s.IntN(2000)/1999))
	s.integer("qual_frame", s.quality)
	s.number("qi_fact", float64(s.quality)/10, 1)
	s.number("saa_sep", s.saaSeparation, 1)
	s.text("moon_masked", s.moonMasked)
	s.number("mjd", s.mjd, 8)
	s.nullIf(s.chance(0.9))
	s.integer("rho12", int64(s.IntN(201)-100))
	s.integer("q12", int64(s.skewed(10)))
	s.nullIf(s.chance(0.98))
	s.number("xscprox", s.between(0, 60), 2)
	s.nullIf(false)
}

// counterparts writes the same source as two older catalogues have it, if they do.
func (s *survey) counterparts(magnitude float64) {
	s.nullIf(s.chance(0.12))
	s.integer("allwise_cntr", int64(s.ra*10)*1e15+int64(s.dec+90)*1e12+1_351_000_000+s.Int64N(60_000))
	s.number("r_allwise", s.logNormal(0.45, 0.7), 3)
	s.number("pa_allwise", s.between(-180, 180), 1)
	s.integer("n_allwise", pick[int64](s.random, 1, 1, 1, 1, 1, 2))
	s.number("w1mpro_allwise", s.normal(magnitude, 0.12), 3)
	s.number("w1sigmpro_allwise", 0.02+s.uncertainty(magnitude)/8, 3)
	s.number("w2mpro_allwise", s.normal(magnitude-0.1, 0.2), 3)
	s.number("w2sigmpro_allwise", 0.02+s.uncertainty(magnitude)/3, 3)
	s.number("w3mpro_allwise", s.normal(12.3, 0.35), 3)
	s.number("w4mpro_allwise", s.normal(8.9, 0.25), 3)
	s.nullIf(s.presence == null || s.chance(0.85))
	s.number("w3sigmpro_allwise", s.between(0.05, 0.54), 3)
	s.nullIf(s.presence == null || s.chance(0.6))
	s.number("w4sigmpro_allwise", s.between(0.1, 0.54), 3)

	s.nullIf(magnitude > s.normal(15.6, 0.4))
	s.integer("tmass_key", int64(s.frame)*4_000_000+s.Int64N(300_000))
	s.number("r_2mass", s.logNormal(0.4, 0.7), 3)
	s.number("pa_2mass", s.between(-180, 180), 1)
	s.integer("n_2mass", 1)
	for i, columns := range [...][2]string{{"j_m_2mass", "j_msig_2mass"}, {"h_m_2mass", "h_msig_2mass"}, {"k_m_2mass", "k_msig_2mass"}} {
		s.number(columns[0], s.normal(magnitude+0.8-0.33*float64(i), 0.2), 3)
		s.number(columns[1], s.uncertainty(magnitude-0.5+0.3*float64(i)), 3)
	}
	s.nullIf(false)
}
