/* Deflate (RFC 1951) that looks only for runs of one byte. Its twin is zlib's Z_RLE. */

#define BLOCK_TOKENS 32768
#define LONGEST_CODE 15
#define END_OF_BLOCK 256
#define SYMBOL_COUNT 286
#define SHORTEST_REPEAT 3
#define LONGEST_REPEAT 258
/* A token is a byte, END_OF_BLOCK, or that plus how often the last byte repeats. */
#define TOKEN_COUNT (END_OF_BLOCK + LONGEST_REPEAT + 1)

typedef struct {
    uint32_t bits;
    int count;
} Code;

typedef struct {
    uint8_t *next;
    uint64_t bits;
    int count;
} BitWriter;

/* No byte takes more than two, and no block's header more than 160. */
static isize deflated_bound(isize size) { return 2 * size + 160 * (size / BLOCK_TOKENS + 2); }

INLINE void hold_code(BitWriter *out, Code code) {
    out->bits |= (uint64_t)code.bits << out->count;
    out->count += code.count;
}

/* There is room to hold one code before this. */
INLINE void put_code(BitWriter *out, Code code) {
    hold_code(out, code);
    for (int i = 0; i < 8; i++) out->next[i] = (uint8_t)(out->bits >> 8 * i);
    out->next += out->count >> 3;
    out->bits >>= out->count & ~7;
    out->count &= 7;
}

/* Huffman codes are written from their highest bit. */
static Code reversed(uint32_t bits, int count) {
    Code code = {0, count};
    for (int i = 0; i < count; i++) code.bits = code.bits << 1 | (bits >> i & 1);
    return code;
}

/* Also gives the bits that follow the symbol: the rest of a length, and a distance of 1. */
static int symbol_of(int token, Code *after) {
    *after = (Code){0, token > END_OF_BLOCK};
    if (token <= END_OF_BLOCK) return token;
    if (token == END_OF_BLOCK + LONGEST_REPEAT) return SYMBOL_COUNT - 1;
    int beyond = token - END_OF_BLOCK - SHORTEST_REPEAT, extra = 0;
    while (beyond >> extra >= 8) extra++;
    *after = (Code){(uint32_t)beyond & ((1u << extra) - 1), extra + 1};
    return END_OF_BLOCK + 1 + 4 * extra + (beyond >> extra);
}

static int ascending(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }

/* Huffman's lengths, for two or more symbols. Rare ones count for more until none is too long. */
static void code_lengths(const int *counts, int *lengths) {
    int leaves[SYMBOL_COUNT], used = 0;
    int weights[2 * SYMBOL_COUNT], parents[2 * SYMBOL_COUNT], depths[2 * SYMBOL_COUNT];
    for (int symbol = 0; symbol < SYMBOL_COUNT; symbol++)
        if (counts[symbol]) leaves[used++] = counts[symbol] * SYMBOL_COUNT + symbol;
    qsort(leaves, (size_t)used, sizeof(int), ascending);
    const int root = 2 * used - 2;
    for (int least = 1, longest = LONGEST_CODE + 1; longest > LONGEST_CODE; least *= 2) {
        for (int i = 0; i < used; i++) weights[i] = MAX(leaves[i] / SYMBOL_COUNT, least);
        for (int leaf = 0, inner = used, node = used; node <= root; node++) {
            weights[node] = 0;
            for (int side = 0; side < 2; side++) {
                bool is_leaf = leaf < used && (inner == node || weights[leaf] <= weights[inner]);
                int child = is_leaf ? leaf++ : inner++;
                weights[node] += weights[child];
                parents[child] = node;
            }
        }
        depths[root] = longest = 0;
        for (int node = root - 1; node >= 0; node--) {
            depths[node] = depths[parents[node]] + 1;
            longest = MAX(longest, depths[node]);
        }
    }
    for (int i = 0; i < used; i++) lengths[leaves[i] % SYMBOL_COUNT] = depths[i];
}

static void canonical_codes(const int *lengths, Code *codes) {
    uint32_t next[LONGEST_CODE + 2] = {0};
    for (int symbol = 0; symbol < SYMBOL_COUNT; symbol++)
        if (lengths[symbol]) next[lengths[symbol] + 1]++;
    for (int length = 2; length <= LONGEST_CODE; length++)
        next[length] = (next[length] + next[length - 1]) << 1;
    for (int symbol = 0; symbol < SYMBOL_COUNT; symbol++)
        codes[symbol] = reversed(next[lengths[symbol]]++, lengths[symbol]);
}

/* Each length is written in four bits. There are two distances, since a code must be complete. */
static void put_header(BitWriter *out, const int *lengths, bool is_last) {
    put_code(out, (Code){is_last | 2u << 1, 3});
    put_code(out, (Code){(SYMBOL_COUNT - 257) | (2 - 1) << 5 | (19 - 4) << 10, 14});
    for (int i = 0; i < 19; i++) put_code(out, (Code){i < 3 ? 0 : 4, 3});
    for (int i = 0; i < SYMBOL_COUNT + 2; i++)
        put_code(out, reversed(i < SYMBOL_COUNT ? (uint32_t)lengths[i] : 1, 4));
}

static BitWriter put_block(BitWriter out, const uint16_t *tokens, int count,
                           const int *token_counts, bool is_last) {
    int counts[SYMBOL_COUNT] = {0}, lengths[SYMBOL_COUNT] = {0};
    Code symbols[SYMBOL_COUNT], codes[TOKEN_COUNT], after;
    for (int token = 0; token < TOKEN_COUNT; token++)
        if (token_counts[token]) counts[symbol_of(token, &after)] += token_counts[token];
    code_lengths(counts, lengths);
    canonical_codes(lengths, symbols);
    for (int token = 0; token < TOKEN_COUNT; token++) {
        if (!token_counts[token]) continue;
        Code code = symbols[symbol_of(token, &after)];
        codes[token] = (Code){code.bits | after.bits << code.count, code.count + after.count};
    }
    put_header(&out, lengths, is_last);
    BitWriter local = out; /* Its address is never taken by a call, so it stays in registers. */
    for (int i = 0; i + 1 < count; i += 2) {
        hold_code(&local, codes[tokens[i]]);
        put_code(&local, codes[tokens[i + 1]]);
    }
    if (count % 2) put_code(&local, codes[END_OF_BLOCK]);
    return local;
}

/* Whether one of eight bytes, and the two after it, equal the byte before. */
INLINE bool begins_repeat(const uint8_t *in) {
    const uint64_t ones = 0x0101010101010101;
    uint64_t before, next, differences = 0;
    memcpy(&before, in - 1, 8);
    for (int i = 0; i < SHORTEST_REPEAT; i++) {
        memcpy(&next, in + i, 8);
        differences |= before ^ next;
    }
    return (differences - ones) & ~differences & ones << 7;
}

/* `size` is not 0, and `tokens` has room for a block and its end. Gives the bytes written. */
static isize deflate_bytes(const uint8_t *in, isize size, uint16_t *tokens, uint8_t *to) {
    BitWriter out = {to, 0, 0};
    for (isize at = 0; at < size;) {
        int count = 0, token_counts[TOKEN_COUNT] = {[END_OF_BLOCK] = 1};
        while (count < BLOCK_TOKENS && at < size) {
            if (at && at + 10 <= size && count + 8 <= BLOCK_TOKENS && !begins_repeat(in + at)) {
                for (int i = 0; i < 8; i++) token_counts[tokens[count++] = in[at++]]++;
                continue;
            }
            uint32_t four = 1;
            if (at && at + SHORTEST_REPEAT <= size) memcpy(&four, in + at - 1, 4);
            if (four != (four << 8 | four >> 24)) {
                token_counts[tokens[count++] = in[at++]]++;
                continue;
            }
            int length = SHORTEST_REPEAT, most = (int)MIN(LONGEST_REPEAT, size - at);
            while (length < most && in[at + length] == in[at]) length++;
            token_counts[tokens[count++] = (uint16_t)(END_OF_BLOCK + length)]++;
            at += length;
        }
        tokens[count++] = END_OF_BLOCK;
        out = put_block(out, tokens, count, token_counts, at == size);
    }
    return out.next - to + (out.count > 0);
}
