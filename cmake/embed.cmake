# cmake -DINPUT=file -DOUTPUT=file.inc -P embed.cmake writes a file's bytes as a string literal.
file(READ ${INPUT} hex HEX)
string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
file(WRITE ${OUTPUT} "\"${escaped}\"\n")
