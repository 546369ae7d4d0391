name: Installers

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    name: ${{ matrix.runner }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        include:
          - { system: windows, runner: windows-2022 }
          - { system: macos, runner: macos-15 }
          # GitHub retires this runner in August 2027.
          - { system: macos, runner: macos-15-intel }
          # The build runs only on systems whose C library is as new as this one's.
          - { system: linux, runner: ubuntu-24.04 }
    env:
      SIGNS_WINDOWS: ${{ secrets.WINDOWS_SIGN_COMMAND != '' }}
      SIGNS_MACOS: ${{ secrets.MACOS_CERTIFICATE != '' }}
      NOTARISES: ${{ secrets.MACOS_CERTIFICATE != '' && secrets.APPLE_APP_PASSWORD != '' }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: python -m pip install uv

      - name: Install what Qt and the check need
        if: matrix.system == 'linux'
        run: |
          sudo apt-get update
          sudo apt-get install --yes --no-install-recommends \
            libegl1 libgl1 libglib2.0-0 libdbus-1-3 libfontconfig1 libxkbcommon0 \
            libxkbcommon-x11-0 libxcb-cursor0 libxcb-icccm4 libxcb-image0 libxcb-keysyms1 \
            libxcb-render-util0 libxcb-shape0 fonts-dejavu-core strace xauth xvfb

      - name: Install NSIS
        if: matrix.system == 'windows'
        shell: pwsh
        run: |
          choco install nsis --yes --no-progress
          Add-Content $env:GITHUB_PATH "${env:ProgramFiles(x86)}\NSIS"

      - name: Prepare to sign for Windows
        if: matrix.system == 'windows' && env.SIGNS_WINDOWS == 'true'
        shell: pwsh
        env:
          SETUP_SCRIPT: ${{ secrets.WINDOWS_SIGN_SETUP }}
        run: |
          $tool = Get-Item "${env:ProgramFiles(x86)}\Windows Kits\10\bin\10.*\x64\signtool.exe" |
            Select-Object -Last 1
          Add-Content $env:GITHUB_PATH $tool.DirectoryName
          if ($env:SETUP_SCRIPT) { Invoke-Expression $env:SETUP_SCRIPT }

      - name: Prepare to sign for macOS
        if: matrix.system == 'macos' && env.SIGNS_MACOS == 'true'
        env:
          CERTIFICATE: ${{ secrets.MACOS_CERTIFICATE }}
          PASSWORD: ${{ secrets.MACOS_CERTIFICATE_PASSWORD }}
        run: |
          keychain="$RUNNER_TEMP/signing.keychain-db"
          key=$(uuidgen)
          security create-keychain -p "$key" "$keychain"
          security set-keychain-settings -lut 7200 "$keychain"
          security unlock-keychain -p "$key" "$keychain"
          base64 --decode <<< "$CERTIFICATE" > "$RUNNER_TEMP/certificate.p12"
          security import "$RUNNER_TEMP/certificate.p12" -k "$keychain" -P "$PASSWORD" -T /usr/bin/codesign
          rm "$RUNNER_TEMP/certificate.p12"
          security set-key-partition-list -S apple-tool:,apple: -k "$key" "$keychain" > /dev/null
          security list-keychains -d user -s "$keychain"
          {
            echo "LOBULA_MACOS_IDENTITY=Developer ID Application"
            echo "LOBULA_NOTARY_KEYCHAIN=$keychain"
          } >> "$GITHUB_ENV"

      - name: Prepare to notarise
        if: matrix.system == 'macos' && env.NOTARISES == 'true'
        env:
          APPLE_ID: ${{ secrets.APPLE_ID }}
          TEAM: ${{ secrets.APPLE_TEAM_ID }}
          PASSWORD: ${{ secrets.APPLE_APP_PASSWORD }}
        run: |
          xcrun notarytool store-credentials lobula --keychain "$LOBULA_NOTARY_KEYCHAIN" \
            --apple-id "$APPLE_ID" --team-id "$TEAM" --password "$PASSWORD"
          echo "LOBULA_NOTARY_PROFILE=lobula" >> "$GITHUB_ENV"

      - name: Build, install and self-test
        env:
          PYTHONUTF8: "1"
          LOBULA_SIGN_COMMAND: ${{ secrets.WINDOWS_SIGN_COMMAND }}
        run: ${{ matrix.system == 'linux' && 'xvfb-run -a' || '' }} python packaging/build.py ${{ matrix.system }} --check

      - name: Install from a wheel and from git
        run: python packaging/check_install.py

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: lobula-${{ matrix.runner }}
          path: dist/
          compression-level: 0
