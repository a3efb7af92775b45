// OpenSSL, loaded at its first use. Merely to map and relocate it takes a process as long as all
// the rest of its start, and a job on one host needs none of it.
#pragma once

#include <openssl/err.h>
#include <openssl/hmac.h>
#include <openssl/ssl.h>

// clang-format off
#define RINGRUN_OPENSSL_FUNCTIONS(EACH)                                                         \
  EACH(BIO_ctrl_pending) EACH(BIO_new) EACH(BIO_new_socket) EACH(BIO_read) EACH(BIO_s_mem)      \
  EACH(ERR_clear_error) EACH(ERR_get_error) EACH(ERR_reason_error_string) EACH(EVP_sha256)      \
  EACH(HMAC) EACH(OPENSSL_init_crypto) EACH(SSL_CTX_ctrl) EACH(SSL_CTX_free) EACH(SSL_CTX_new)  \
  EACH(SSL_CTX_set_ciphersuites) EACH(SSL_CTX_set_num_tickets) EACH(SSL_CTX_set_options)        \
  EACH(SSL_CTX_set_psk_client_callback) EACH(SSL_CTX_set_psk_server_callback)                   \
  EACH(SSL_do_handshake) EACH(SSL_free) EACH(SSL_get_error) EACH(SSL_get_ex_data)               \
  EACH(SSL_get_wbio) EACH(SSL_new) EACH(SSL_read) EACH(SSL_session_reused)                      \
  EACH(SSL_set_accept_state) EACH(SSL_set_bio) EACH(SSL_set_connect_state)                      \
  EACH(SSL_set_ex_data) EACH(SSL_write) EACH(TLS_method)
// clang-format on

namespace ringrun::detail::control {

// Macros that stand for a bare call of one of these work too, such as SSL_CTX_set_mode.
struct OpenSsl {
#define RINGRUN_DECLARE(name) decltype(&::name) name;  // NOLINT(bugprone-macro-parentheses)
  RINGRUN_OPENSSL_FUNCTIONS(RINGRUN_DECLARE)
#undef RINGRUN_DECLARE
};

// Throws if it cannot be loaded. The first call takes the dynamic loader's lock, so a thread that
// may hold that lock must not wait for another to make it.
const OpenSsl& openssl();

}  // namespace ringrun::detail::control
