// Package packet decodes what an MQTT 3.1.1 or 5 publisher sends, and encodes what
// it is answered. Decoded fields point into the packet, so decoding allocates
// nothing. It keeps no state, and does no I/O.
package packet
